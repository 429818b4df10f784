-- Searches the lines of a text file by their meaning.
--
--   hf download Xenova/all-MiniLM-L6-v2 tokenizer.json onnx/model.onnx --local-dir minilm
--   gorun scripts/embed.lua minilm FILE QUERY [WORD]
--
-- It prints the five nearest lines. With WORD, only lines that have it count. Any model
-- whose embedding is the mean of its tokens' will do.
local gpu, tokenizers = require "gpu", require "tokenizer"
local ops, dev = gpu.ops, gpu.device()
local folder, path, query, word = ...
assert(query, "usage: gorun embed.lua FOLDER FILE QUERY [WORD]")
local BATCH, MAX_LENGTH, RESULTS = 32, 256, 5

local tokenizer = tokenizers.load(folder .. "/tokenizer.json")
local model = dev:load_model(folder .. "/onnx/model.onnx")
local FIELDS = {input_ids = "ids", attention_mask = "mask", token_type_ids = "type_ids"}

-- One graph has the model and the pooling, for a batch of any size and length.
local g, inputs = dev:graph("embed"), {}
local shape = {g:dim("rows", {max = BATCH}), g:dim("length", {min = 1, max = MAX_LENGTH})}
for _, input in ipairs(model.inputs) do inputs[input.name] = g:input(input.name, input.dtype, shape) end
local tokens = ops.cast(model(inputs)[model.outputs[1].name], "f32")
local sum = ops.sum(ops.where(ops.expand_dims(inputs.attention_mask, 2), tokens, 0), 1)
g:output("vectors", sum * ops.rsqrt(ops.sum(sum * sum, 1, {keepdims = true})))
g:compile()
local WIDTH = tokens.shape[3]

local function embed(texts)
  local batch, named = tokenizer:batch(texts, {max_length = MAX_LENGTH}), {}
  for name, input in pairs(inputs) do named[name] = dev:buffer(input.dtype, batch.shape, batch[FIELDS[name]]) end
  return dev:run(g, named).vectors
end

-- The index has a row for each text, and doubles when it is full.
local texts, index = {}, dev:buffer("f32", {BATCH, WIDTH})
local function add(batch)
  if #texts + #batch > index.shape[1] then
    local larger = dev:buffer("f32", {2 * index.shape[1], WIDTH})
    dev:copy(larger:view(0, index.shape), index)
    index:free()
    index = larger
  end
  gpu.scope(function() dev:copy(index:view(#texts * WIDTH, {#batch, WIDTH}), embed(batch)) end)
  for _, text in ipairs(batch) do texts[#texts + 1] = text end
end

-- The filter comes before the ranking, so that a rare match is still found.
local function search(text, keep)
  local kept, count = {}, 0
  for i, line in ipairs(texts) do
    kept[i] = keep(line) and 1 or 0
    count = count + kept[i]
  end
  if count == 0 then return {}, {} end
  local scores = ops.matmul(index:view(0, {#texts, WIDTH}), embed{text}:reshape(WIDTH))
  local best, rows = ops.topk(ops.where(dev:buffer("bool", #texts, kept), scores, -math.huge), math.min(RESULTS, count))
  return best:read(), rows:read()
end

local batch = {}
for line in io.lines(path) do
  batch[#batch + 1] = line:gsub("^\239\187\191", ""):match("^(.*%S)") -- less a byte order mark, and none for a blank line
  if #batch == BATCH then
    add(batch)
    batch = {}
  end
end
if #batch > 0 then add(batch) end

local scores, rows = search(query, function(line) return not word or line:find(word, 1, true) end)
for i, row in ipairs(rows) do print(("%.4f\t%s"):format(scores[i], texts[row + 1])) end
