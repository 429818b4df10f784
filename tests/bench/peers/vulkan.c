// What a small Vulkan launch costs from plain C: an axpy over 1,024 floats.
//
//	glslangValidator -V axpy.comp -o axpy.spv
//	cc -O2 vulkan.c -o vulkan -lvulkan && ./vulkan axpy.spv
//
// It prints lines of "name<TAB>microseconds", each a median, and fails if the
// kernel's results are wrong.

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <vulkan/vulkan.h>

enum {
	ELEMENTS = 1024,
	BYTES = ELEMENTS * sizeof(float),
	GROUP = 256,
	LAUNCHES = 20000, // of one submit; each independent one has an output of its own
	CHAIN = 100,
};

#define CHECK(call) require((call) == VK_SUCCESS, #call " failed")

static VkPhysicalDevice card;
static uint32_t family;
static VkDevice device;
static VkQueue queue;
static VkCommandBuffer commands;
static VkFence fence;
static VkPipelineLayout layout;
static VkPipeline pipeline;
static VkBuffer x, y;
static PFN_vkCmdPushDescriptorSetKHR push_descriptors;

// How often 1 was added to the first output.
static long additions;

static void require(bool holds, const char *otherwise) {
	if (holds) return;
	fprintf(stderr, "vulkan: %s\n", otherwise);
	exit(1);
}

// choose_card takes the first real GPU, else the first device.
static void choose_card(void) {
	VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .apiVersion = VK_API_VERSION_1_1};
	VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
	VkInstance instance;
	CHECK(vkCreateInstance(&info, NULL, &instance));
	VkPhysicalDevice cards[64];
	uint32_t count = 64;
	require(vkEnumeratePhysicalDevices(instance, &count, cards) >= 0 && count > 0, "there is no device");
	card = cards[0];
	for (uint32_t i = count; i-- > 0;) {
		VkPhysicalDeviceProperties properties;
		vkGetPhysicalDeviceProperties(cards[i], &properties);
		if (properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_CPU) card = cards[i];
	}
}

// choose_family takes the compute queues that do not draw, else any that compute.
static void choose_family(void) {
	VkQueueFamilyProperties families[32];
	uint32_t count = 32;
	vkGetPhysicalDeviceQueueFamilyProperties(card, &count, families);
	for (uint32_t i = 0; i < count; i++) {
		if (!(families[i].queueFlags & VK_QUEUE_COMPUTE_BIT)) continue;
		family = i;
		if (!(families[i].queueFlags & VK_QUEUE_GRAPHICS_BIT)) return;
	}
}

static void open_device(void) {
	float priority = 1;
	const char *extension = VK_KHR_PUSH_DESCRIPTOR_EXTENSION_NAME;
	VkDeviceQueueCreateInfo queues = {VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO, NULL, 0, family, 1, &priority};
	VkDeviceCreateInfo info = {
		.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
		.queueCreateInfoCount = 1,
		.pQueueCreateInfos = &queues,
		.enabledExtensionCount = 1,
		.ppEnabledExtensionNames = &extension,
	};
	CHECK(vkCreateDevice(card, &info, NULL, &device));
	vkGetDeviceQueue(device, family, 0, &queue);
	push_descriptors = (PFN_vkCmdPushDescriptorSetKHR)vkGetDeviceProcAddr(device, "vkCmdPushDescriptorSetKHR");

	VkCommandPool pool;
	VkCommandPoolCreateInfo pool_info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL, VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, family};
	CHECK(vkCreateCommandPool(device, &pool_info, NULL, &pool));
	VkCommandBufferAllocateInfo buffer_info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL, pool, VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
	CHECK(vkAllocateCommandBuffers(device, &buffer_info, &commands));
	CHECK(vkCreateFence(device, &(VkFenceCreateInfo){.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, NULL, &fence));
}

// make_buffer makes one on the device, or with mapping, on the host.
static VkBuffer make_buffer(VkDeviceSize size, void **mapping) {
	VkBufferCreateInfo info = {
		.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
		.size = size,
		.usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT,
	};
	VkBuffer buffer;
	CHECK(vkCreateBuffer(device, &info, NULL, &buffer));
	VkMemoryRequirements needs;
	vkGetBufferMemoryRequirements(device, buffer, &needs);
	VkPhysicalDeviceMemoryProperties all;
	vkGetPhysicalDeviceMemoryProperties(card, &all);
	VkFlags want = mapping ? VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT : VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
	uint32_t type = 0;
	while (!(needs.memoryTypeBits >> type & 1) || (all.memoryTypes[type].propertyFlags & want) != want) {
		require(++type < all.memoryTypeCount, "no memory type fits");
	}
	VkDeviceMemory memory;
	CHECK(vkAllocateMemory(device, &(VkMemoryAllocateInfo){VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size, type}, NULL, &memory));
	CHECK(vkBindBufferMemory(device, buffer, memory, 0));
	if (mapping) CHECK(vkMapMemory(device, memory, 0, VK_WHOLE_SIZE, 0, mapping));
	return buffer;
}

struct arguments { float a; uint32_t n; };

static void make_pipeline(const char *path) {
	static uint32_t code[1 << 14];
	FILE *file = fopen(path, "rb");
	require(file, "cannot open the shader");
	size_t size = fread(code, 1, sizeof code, file);
	require(feof(file) && size % 4 == 0 && code[0] == 0x07230203, "the shader is not a small SPIR-V file");
	fclose(file);
	VkShaderModule module;
	CHECK(vkCreateShaderModule(device, &(VkShaderModuleCreateInfo){VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, NULL, 0, size, code}, NULL, &module));

	VkDescriptorSetLayoutBinding bindings[] = {
		{0, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
		{1, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT, NULL},
	};
	VkDescriptorSetLayoutCreateInfo set_info = {
		VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO, NULL, VK_DESCRIPTOR_SET_LAYOUT_CREATE_PUSH_DESCRIPTOR_BIT_KHR, 2, bindings,
	};
	VkDescriptorSetLayout set;
	CHECK(vkCreateDescriptorSetLayout(device, &set_info, NULL, &set));
	VkPushConstantRange constants = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(struct arguments)};
	VkPipelineLayoutCreateInfo layout_info = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO, NULL, 0, 1, &set, 1, &constants};
	CHECK(vkCreatePipelineLayout(device, &layout_info, NULL, &layout));
	VkComputePipelineCreateInfo info = {
		.sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
		.stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, NULL, 0, VK_SHADER_STAGE_COMPUTE_BIT, module, "main", NULL},
		.layout = layout,
	};
	CHECK(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline));
}

static void begin(VkCommandBufferUsageFlags usage) {
	CHECK(vkBeginCommandBuffer(commands, &(VkCommandBufferBeginInfo){VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, NULL, usage, NULL}));
}

static void barrier(VkFlags from, VkFlags writes, VkFlags to, VkFlags accesses) {
	VkMemoryBarrier memory = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, writes, accesses};
	vkCmdPipelineBarrier(commands, from, to, 0, 1, &memory, 0, NULL, 0, NULL);
}

static void submit_and_wait(void) {
	VkSubmitInfo info = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &commands};
	CHECK(vkQueueSubmit(queue, 1, &info, fence));
	CHECK(vkWaitForFences(device, 1, &fence, VK_TRUE, UINT64_MAX));
	CHECK(vkResetFences(device, 1, &fence));
}

// record_launches records each launch whole, as a runtime does. Dependent ones
// share the first output and have a barrier after each.
static void record_launches(int count, bool dependent, VkCommandBufferUsageFlags usage) {
	begin(usage);
	for (int i = 0; i < count; i++) {
		VkDescriptorBufferInfo buffers[] = {{y, dependent ? 0 : (VkDeviceSize)i * BYTES, BYTES}, {x, 0, BYTES}};
		VkWriteDescriptorSet writes[2];
		for (int b = 0; b < 2; b++) {
			writes[b] = (VkWriteDescriptorSet){
				.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
				.dstBinding = b,
				.descriptorCount = 1,
				.descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
				.pBufferInfo = &buffers[b],
			};
		}
		vkCmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
		push_descriptors(commands, VK_PIPELINE_BIND_POINT_COMPUTE, layout, 0, 2, writes);
		vkCmdPushConstants(commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(struct arguments), &(struct arguments){1, ELEMENTS});
		vkCmdDispatch(commands, ELEMENTS / GROUP, 1, 1);
		if (dependent || i == count - 1) {
			barrier(VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT,
				VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
		}
	}
	CHECK(vkEndCommandBuffer(commands));
}

static void run_launches(int count, bool dependent) {
	record_launches(count, dependent, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
	submit_and_wait();
	additions += dependent ? count : 1;
}

static void dependent_launches(void) { run_launches(LAUNCHES, true); }

static void independent_launches(void) { run_launches(LAUNCHES, false); }

static void launch_and_sync(void) { run_launches(1, true); }

static void replay_chain(void) {
	submit_and_wait();
	additions += CHAIN;
}

static double now_us(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1e6 + t.tv_nsec * 1e-3;
}

static int by_value(const void *a, const void *b) {
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// report prints the median time of run over launches, after a third as many runs to warm up.
static void report(const char *name, void (*run)(void), int repeats, int launches) {
	for (int i = 0; i < repeats / 3; i++) run();
	double times[repeats];
	for (int i = 0; i < repeats; i++) {
		double start = now_us();
		run();
		times[i] = (now_us() - start) / launches;
	}
	qsort(times, repeats, sizeof *times, by_value);
	printf("%s\t%.3f\n", name, times[repeats / 2]);
}

static void fill_buffers(void) {
	const uint32_t float_one = 0x3f800000;
	x = make_buffer(BYTES, NULL);
	y = make_buffer((VkDeviceSize)LAUNCHES * BYTES, NULL);
	begin(0);
	vkCmdFillBuffer(commands, x, 0, VK_WHOLE_SIZE, float_one);
	vkCmdFillBuffer(commands, y, 0, VK_WHOLE_SIZE, 0);
	barrier(VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_WRITE_BIT,
		VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
	CHECK(vkEndCommandBuffer(commands));
	submit_and_wait();
}

static void check_results(void) {
	void *mapping;
	VkBuffer host = make_buffer(BYTES, &mapping);
	begin(0);
	barrier(VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, VK_ACCESS_SHADER_WRITE_BIT, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_READ_BIT);
	vkCmdCopyBuffer(commands, y, host, 1, &(VkBufferCopy){0, 0, BYTES});
	barrier(VK_PIPELINE_STAGE_TRANSFER_BIT, VK_ACCESS_TRANSFER_WRITE_BIT, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
	CHECK(vkEndCommandBuffer(commands));
	submit_and_wait();
	for (int i = 0; i < ELEMENTS; i++) require(((float *)mapping)[i] == (float)additions, "the results are wrong");
}

int main(int argc, char **argv) {
	require(argc == 2, "want the path of the compiled axpy.comp");
	choose_card();
	choose_family();
	open_device();
	make_pipeline(argv[1]);
	fill_buffers();

	report("vulkan_launch", dependent_launches, 7, LAUNCHES);
	report("vulkan_launch_independent", independent_launches, 7, LAUNCHES);
	report("vulkan_launch_sync", launch_and_sync, 10001, 1);
	record_launches(CHAIN, true, 0);
	report("vulkan_graph_100", replay_chain, 201, 1);
	check_results();
	return 0;
}
