// What the C hosts of the tests share. A failed check ends the program with its line.
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <CL/cl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPECT(condition) ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), _exit(1)))
#define CHECK(call) EXPECT((call) == CL_SUCCESS)

enum { CPU, FPGA };

typedef struct {
    cl_context context;
    cl_device_id device;
    cl_command_queue queue;
} host;

static host open_host(int kind) {
    host h;
    cl_platform_id platform;
    CHECK(clGetPlatformIDs(1, &platform, NULL));
    CHECK(clGetDeviceIDs(platform, kind == CPU ? CL_DEVICE_TYPE_CPU : CL_DEVICE_TYPE_ACCELERATOR, 1, &h.device, NULL));
    EXPECT(h.context = clCreateContext(NULL, 1, &h.device, NULL, NULL, NULL));
    EXPECT(h.queue = clCreateCommandQueue(h.context, h.device, 0, NULL));
    return h;
}

static void close_host(host h) {
    CHECK(clReleaseCommandQueue(h.queue));
    CHECK(clReleaseContext(h.context));
}

// Gives the kernel `k`, which keeps its program, with `buffer` as its first argument.
static cl_kernel build(host h, const char *source, cl_mem buffer) {
    cl_program program = clCreateProgramWithSource(h.context, 1, &source, NULL, NULL);
    CHECK(clBuildProgram(program, 0, NULL, "", NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "k", NULL);
    CHECK(clSetKernelArg(kernel, 0, sizeof buffer, &buffer));
    CHECK(clReleaseProgram(program));
    return kernel;
}

static cl_mem new_counter(host h) {
    int zero = 0;
    return clCreateBuffer(h.context, CL_MEM_COPY_HOST_PTR, sizeof zero, &zero, NULL);
}

static int read_counter(host h, cl_mem counter) {
    int value;
    CHECK(clEnqueueReadBuffer(h.queue, counter, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL));
    return value;
}

// Builds, runs and releases a program that no other call makes. On the emulator, it has an autorun kernel and channels.
static void use_once(host h, int kind, int number) {
    const char *forms[] = {
        "kernel void k(global int *x) { *x = %d + (int)exp((float)*x); }",
        "#pragma OPENCL EXTENSION cl_intel_channels : enable\n"
        "channel int there, back;"
        "__attribute__((max_global_work_dim(0), autorun))"
        "kernel void echo() { for (;;) write_channel_intel(back, read_channel_intel(there) + 1); }"
        "kernel void k(global int *x) { write_channel_intel(there, %d); *x = read_channel_intel(back); }",
    };
    char source[1000];
    snprintf(source, sizeof source, forms[kind], number);
    cl_mem counter = new_counter(h);
    cl_kernel kernel = build(h, source, counter);
    CHECK(clEnqueueTask(h.queue, kernel, 0, NULL, NULL));
    EXPECT(read_counter(h, counter) == number + 1);
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(counter));
}

// A number from /proc/self/status.
static long process_fact(const char *name) {
    char line[256];
    long value = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, name, strlen(name))) value = atol(line + strlen(name));
    fclose(status);
    return value;
}
