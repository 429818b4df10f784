/* An NVML with one card that has only the oldest functions. With OLD_DRIVER_DOWN
 * set it fails to start, and any later call is a fault. */
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, DRIVER_NOT_LOADED = 9 };

static int card;

int nvmlInit_v2(void) { return getenv("OLD_DRIVER_DOWN") ? DRIVER_NOT_LOADED : SUCCESS; }

const char *nvmlErrorString(int code) { return code == DRIVER_NOT_LOADED ? "Driver Not Loaded" : "Other"; }

int nvmlDeviceGetCount_v2(unsigned *count) {
  if (getenv("OLD_DRIVER_DOWN")) abort();
  *count = 1;
  return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, void **device) {
  *device = &card + index;
  return SUCCESS;
}

int nvmlDeviceGetUUID(void *device, char *uuid, unsigned length) {
  (void)device;
  strncpy(uuid, "GPU-0123", length);
  return SUCCESS;
}

int nvmlDeviceGetTemperature(void *device, int sensor, unsigned *celsius) {
  (void)device;
  (void)sensor;
  *celsius = 41;
  return SUCCESS;
}
