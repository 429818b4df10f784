// What a small CUDA launch costs from plain C: an axpy over 1,024 floats.
//
//	cc -O2 cuda.c -o cuda -I$CUDA_HOME/include -L$CUDA_HOME/lib64/stubs -lcuda && ./cuda [name...]
//
// It prints lines of "name<TAB>microseconds", each a median, and fails if the
// kernel's results are wrong. With no names it runs them all.

#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
	ELEMENTS = 1024,
	BYTES = ELEMENTS * sizeof(float),
	GROUP = 256,
	LAUNCHES = 20000,
	CHAIN = 100,
	GIB = 1 << 30,
};

// y[i] += a * x[i] for i < n.
static const char AXPY[] =
	".version 6.3\n.target sm_50\n.address_size 64\n"
	".visible .entry axpy(.param .u64 y, .param .u64 x, .param .f32 a, .param .u32 n) {\n"
	"  .reg .pred %past; .reg .b32 %i, %n, %size, %group; .reg .b64 %x, %y; .reg .f32 %a, %u, %v;\n"
	"  mov.u32 %i, %tid.x; mov.u32 %size, %ntid.x; mov.u32 %group, %ctaid.x;\n"
	"  mad.lo.u32 %i, %group, %size, %i;\n"
	"  ld.param.u32 %n, [n]; setp.ge.u32 %past, %i, %n; @%past ret;\n"
	"  ld.param.u64 %y, [y]; ld.param.u64 %x, [x]; ld.param.f32 %a, [a];\n"
	"  mad.wide.u32 %x, %i, 4, %x; mad.wide.u32 %y, %i, 4, %y;\n"
	"  ld.global.f32 %u, [%x]; ld.global.f32 %v, [%y];\n"
	"  fma.rn.f32 %v, %a, %u, %v; st.global.f32 [%y], %v;\n"
	"  ret;\n"
	"}\n";

static CUfunction axpy;
static CUstream stream;
static CUgraphExec chain;
static CUdeviceptr x, y;
static float ones[ELEMENTS], results[ELEMENTS];

// How often 1 was added to each of y.
static long additions;

static void require(bool holds, const char *otherwise) {
	if (holds) return;
	fprintf(stderr, "cuda: %s\n", otherwise);
	exit(1);
}

static void check(CUresult result, const char *call) {
	if (result == CUDA_SUCCESS) return;
	const char *name = "an unknown error";
	cuGetErrorName(result, &name);
	fprintf(stderr, "cuda: %s failed with %s\n", call, name);
	exit(1);
}

#define CHECK(call) check(call, #call)

static void launch(void) {
	float a = 1;
	unsigned n = ELEMENTS;
	void *arguments[] = {&y, &x, &a, &n};
	CHECK(cuLaunchKernel(axpy, ELEMENTS / GROUP, 1, 1, GROUP, 1, 1, 0, stream, arguments, NULL));
}

static void start(void) {
	CUdevice device;
	CUcontext context;
	CUmodule module;
	CHECK(cuInit(0));
	CHECK(cuDeviceGet(&device, 0));
	CHECK(cuDevicePrimaryCtxRetain(&context, device));
	CHECK(cuCtxSetCurrent(context));
	CHECK(cuModuleLoadData(&module, AXPY));
	CHECK(cuModuleGetFunction(&axpy, module, "axpy"));
	CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
	CHECK(cuMemAlloc(&x, BYTES));
	CHECK(cuMemAlloc(&y, BYTES));
	for (int i = 0; i < ELEMENTS; i++) ones[i] = 1;
	CHECK(cuMemcpyHtoDAsync(x, ones, BYTES, stream));
	CHECK(cuMemsetD32Async(y, 0, ELEMENTS, stream));

	CUgraph graph;
	CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
	for (int i = 0; i < CHAIN; i++) launch();
	CHECK(cuStreamEndCapture(stream, &graph));
	CHECK(cuGraphInstantiateWithFlags(&chain, graph, 0));
}

static void read_back(void) {
	CHECK(cuMemcpyDtoHAsync(results, y, BYTES, stream));
	CHECK(cuStreamSynchronize(stream));
}

static void launch_many(void) {
	for (int i = 0; i < LAUNCHES; i++) launch();
	CHECK(cuStreamSynchronize(stream));
	additions += LAUNCHES;
}

static void launch_and_sync(void) {
	launch();
	CHECK(cuStreamSynchronize(stream));
	additions++;
}

static void replay(void) {
	CHECK(cuGraphLaunch(chain, stream));
	CHECK(cuStreamSynchronize(stream));
	additions += CHAIN;
}

static void round_trip(void) {
	CHECK(cuMemcpyHtoDAsync(x, ones, BYTES, stream));
	launch();
	read_back();
	additions++;
}

// upload makes its memory in the first call, which is a warm-up.
static void upload(void) {
	static char *source;
	static CUdeviceptr target;
	if (!source) {
		require((source = malloc(GIB)), "there is no memory for 1 GiB");
		memset(source, 1, GIB);
		CHECK(cuMemAlloc(&target, GIB));
	}
	CHECK(cuMemcpyHtoDAsync(target, source, GIB, stream));
	CHECK(cuStreamSynchronize(stream));
}

typedef struct {
	const char *name;
	void (*run)(void);
	int repeats;
	int divisor; // of one run's time
} benchmark;

static const benchmark BENCHMARKS[] = {
	{"cuda_launch", launch_many, 11, LAUNCHES},
	{"cuda_launch_sync", launch_and_sync, 10001, 1},
	{"cuda_graph_100", replay, 1001, 1},
	{"cuda_roundtrip", round_trip, 5001, 1},
	{"cuda_upload_1gib", upload, 5, 1},
};
enum { BENCHMARK_COUNT = sizeof BENCHMARKS / sizeof *BENCHMARKS };

static double microseconds(void) {
	struct timespec t;
	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1e6 + t.tv_nsec / 1e3;
}

static int ascending(const void *a, const void *b) {
	double u = *(const double *)a, v = *(const double *)b;
	return (u > v) - (u < v);
}

static void measure(const benchmark *b) {
	double times[b->repeats];
	for (int i = 0; i <= b->repeats / 10; i++) b->run();
	for (int i = 0; i < b->repeats; i++) {
		double before = microseconds();
		b->run();
		times[i] = microseconds() - before;
	}
	read_back();
	for (int i = 0; i < ELEMENTS; i++) require(results[i] == additions, "the kernel's results are wrong");
	CHECK(cuMemsetD32Async(y, 0, ELEMENTS, stream));
	additions = 0;
	qsort(times, b->repeats, sizeof *times, ascending);
	printf("%s\t%.3f\n", b->name, times[b->repeats / 2] / b->divisor);
}

static const benchmark *find(const char *name) {
	for (int i = 0; i < BENCHMARK_COUNT; i++)
		if (strcmp(BENCHMARKS[i].name, name) == 0) return &BENCHMARKS[i];
	fprintf(stderr, "cuda: got the name %s, want one of", name);
	for (int i = 0; i < BENCHMARK_COUNT; i++) fprintf(stderr, " %s", BENCHMARKS[i].name);
	fputc('\n', stderr);
	exit(2);
}

int main(int argc, char **argv) {
	for (int i = 1; i < argc; i++) find(argv[i]);
	start();
	for (int i = 1; i < argc; i++) measure(find(argv[i]));
	for (int i = 0; argc == 1 && i < BENCHMARK_COUNT; i++) measure(&BENCHMARKS[i]);
	return 0;
}
