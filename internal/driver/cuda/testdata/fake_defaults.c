// Every entry point that fake_driver.c does not define does nothing, and succeeds.
#include "../api_functions.h"

#define SUCCEED(name, ...) \
	__attribute__((weak)) unsigned name(void) { return 0; }

GCU_REQUIRED(SUCCEED)
// The fake is as old as a driver may be: no optional function, and no _v2 of these.
SUCCEED(cuGraphAddKernelNode)
SUCCEED(cuGraphExecKernelNodeSetParams)
SUCCEED(cuDeviceGetUuid)
