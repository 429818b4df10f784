// Package runtime runs kernels on CUDA and Vulkan devices, and on an embedded
// cpu device when there is no GPU.
//
// [Open] maps the machine's cards to virtual devices. A [Device] makes buffers,
// streams and graphs; a [Kernel] belongs to no device, and is compiled for each
// on first use. Results are those of running the commands one by one, whichever
// streams they are given to: the runtime adds the barriers and waits.
//
// Any goroutine may call anything. A call that may block takes a context, which
// ends the wait and not the work. Free never blocks, and what is no longer
// reachable is collected before an allocation fails.
package runtime
