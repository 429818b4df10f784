-- Prints the five likeliest classes of a picture. The resize is in the model's graph.
--
--   hf download Xenova/resnet-18 config.json preprocessor_config.json onnx/model.onnx --local-dir resnet
--   gorun scripts/classify.lua resnet PICTURE
local gpu, json = require "gpu", require "json"
local ops, dev = gpu.ops, gpu.device()
local folder, path = ...
assert(path, "usage: gorun classify.lua FOLDER PICTURE")

local function settings(name)
  local file = assert(io.open(folder .. "/" .. name))
  local text = file:read("*a")
  file:close()
  return json.decode(text)
end
local labels, wanted = settings("config.json").id2label, settings("preprocessor_config.json")
local model = dev:load_model(folder .. "/onnx/model.onnx")
local size = wanted.crop_size or wanted.size
size = type(size) == "table" and (size.shortest_edge or size.height) or size
local mean, deviation = dev:buffer("f32", {3, 1, 1}, wanted.image_mean), dev:buffer("f32", {3, 1, 1}, wanted.image_std)

local classify = gpu.compile(function(picture)
  -- The middle square, as [1, 3, side, side]. Grey is repeated, and alpha left out.
  local height, width, channels = unpack(picture.shape)
  local side = math.ceil(math.min(height, width) * (wanted.crop_pct or 1))
  local top, left = math.floor((height - side) / 2), math.floor((width - side) / 2)
  local x = ops.slice(ops.slice(picture, 0, top, top + side), 1, left, left + side)
  x = ops.transpose(ops.slice(x, 2, 0, channels < 3 and 1 or 3), {2, 0, 1})
  x = ops.cast(ops.broadcast_to(x, {1, 3, side, side}), "f32") / 255
  -- A large picture is first averaged down, so that all its pixels count.
  x = ops.resize(ops.avg_pool(x, math.max(1, math.floor(side / size))), size, {mode = "linear"})

  local input = model.inputs[1]
  local logits = model{[input.name] = ops.cast((x - mean) / deviation, input.dtype)}[model.outputs[1].name]
  return ops.topk(ops.softmax(logits), math.min(5, #logits))
end)

local picture = dev:load(path)
assert(picture.shape and #picture.shape == 3, path .. " is no PNG or JPEG picture")
local chances, classes = classify(picture)
for i, class in ipairs(classes:read()) do print(("%5.1f%%  %s"):format(100 * chances:get(i - 1), labels[tostring(class)])) end
