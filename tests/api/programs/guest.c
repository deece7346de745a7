// Does to Tandem what hosts do: `guest SCENE` ends with status 0 if it is unharmed.
#include <fenv.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "host.h"

static const char *ENDLESS = "kernel void k(volatile global int *x) { for (;;) ++*x; }";

static void start_endless(host h) {
    cl_mem counter = new_counter(h);
    volatile int *count = clEnqueueMapBuffer(h.queue, counter, CL_TRUE, CL_MAP_READ, 0, 4, 0, NULL, NULL, NULL);
    CHECK(clEnqueueTask(h.queue, build(h, ENDLESS, counter), 0, NULL, NULL));
    while (*count == 0) usleep(100);
}

static void exit_while_kernels_run(void) {
    for (int kind = CPU; kind <= FPGA; kind++) {
        start_endless(open_host(kind));
        // This one is still being compiled.
        host h = open_host(kind);
        CHECK(clEnqueueTask(h.queue, build(h, ENDLESS, new_counter(h)), 0, NULL, NULL));
    }
}

static host late[2];

// Runs after the main thread's own storage has gone, and after Tandem's handlers.
__attribute__((destructor)) static void use_and_release(void) {
    for (int kind = CPU; kind <= FPGA && late[kind].context; kind++) {
        use_once(late[kind], kind, 2);
        close_host(late[kind]);
        puts("released");
    }
}

static void release_in_a_destructor(void) {
    for (int kind = CPU; kind <= FPGA; kind++) use_once(late[kind] = open_host(kind), kind, 1);
}

static void *keep_busy(void *kind) {
    host h = open_host((size_t)kind);
    for (int number = 0;; number++) use_once(h, (size_t)kind, number);
}

static void *sleep_on(void *event) {
    clWaitForEvents(1, (cl_event *)&event);
    return NULL;
}

static void fork_while_busy(void) {
    host parent = open_host(CPU);
    cl_event never = clCreateUserEvent(parent.context, NULL);
    CHECK(clEnqueueMarkerWithWaitList(parent.queue, 1, &never, NULL));
    pthread_t thread;
    pthread_create(&thread, NULL, sleep_on, never);
    for (size_t kind = CPU; kind <= FPGA; kind++) pthread_create(&thread, NULL, keep_busy, (void *)kind);
    for (int round = 0; round < 10; round++) {
        int child = fork(), status;
        if (child == 0) {
            alarm(60);
            EXPECT(clFinish(parent.queue) == CL_INVALID_COMMAND_QUEUE);
            EXPECT(clWaitForEvents(1, &never) == CL_INVALID_EVENT);
            EXPECT(new_counter(parent) == NULL);
            close_host(parent);
            for (int kind = CPU; kind <= FPGA; kind++) use_once(open_host(kind), kind, -round);
            exit(0);
        }
        EXPECT(waitpid(child, &status, 0) == child && status == 0);
    }
    CHECK(clSetUserEventStatus(never, CL_COMPLETE));
    CHECK(clFinish(parent.queue));
}

// Gives the status of a launch whose work-items each have 400 MB of their own.
static int launch_with_a_huge_array(host h) {
    const char *source = "kernel void k(global int *x) {"
                         "    int huge[100000000], step = 1000000 + *x;"
                         "    for (int i = 0; i < 100000000; i += step) huge[i] = i / step;"
                         "    if (get_global_id(0) == 63 && huge[99 * step] != 99) *x = -1;"
                         "}";
    cl_mem counter = new_counter(h);
    size_t items = 64;
    cl_event event;
    int status;
    CHECK(clEnqueueNDRangeKernel(h.queue, build(h, source, counter), 1, NULL, &items, NULL, 0, NULL, &event));
    clWaitForEvents(1, &event);
    CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    EXPECT(read_counter(h, counter) == 0);
    return status;
}

static void have_huge_private_arrays(void) {
    for (int kind = CPU; kind <= FPGA; kind++) CHECK(launch_with_a_huge_array(open_host(kind)));
}

static void run_out_of_memory(void) {
    host hosts[] = {open_host(CPU), open_host(FPGA)};
    for (int kind = CPU; kind <= FPGA; kind++) use_once(hosts[kind], kind, 1);
    // The compiler's stack is mapped for each build, so the limit only starts afterwards.
    const char *source = "kernel void k(global int *x) { char huge[1L << 39]; huge[*x] = 1; *x = huge[*x + 1]; }";
    for (int kind = CPU; kind <= FPGA; kind++) {
        host h = hosts[kind];
        cl_kernel kernel = build(h, source, new_counter(h));
        struct rlimit before, tight;
        getrlimit(RLIMIT_AS, &before);
        tight = (struct rlimit){(process_fact("VmSize:") << 10) + (300 << 20), before.rlim_max};
        setrlimit(RLIMIT_AS, &tight);
        cl_int code;
        cl_event event;
        EXPECT(!clCreateBuffer(h.context, 0, 400 << 20, NULL, &code) && code == CL_MEM_OBJECT_ALLOCATION_FAILURE);
        EXPECT(!clCreatePipe(h.context, 0, 1024, 400 << 10, NULL, &code) && code == CL_MEM_OBJECT_ALLOCATION_FAILURE);
        EXPECT(!clSVMAlloc(h.context, 0, 400 << 20, 0));
        CHECK(clEnqueueTask(h.queue, kernel, 0, NULL, &event));
        EXPECT(clWaitForEvents(1, &event) == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
        CHECK(clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof code, &code, NULL));
        EXPECT(code == CL_OUT_OF_RESOURCES);
        setrlimit(RLIMIT_AS, &before);
        use_once(h, kind, 2);
    }
}

static void keep_own_state(void) {
    host hosts[] = {open_host(CPU), open_host(FPGA)};
    EXPECT(process_fact("Threads:") == 1);
    fesetround(FE_DOWNWARD);
    for (int kind = CPU; kind <= FPGA; kind++) {
        host h = hosts[kind];
        cl_mem counter = new_counter(h);
        const char *source = "kernel void k(global int *x) { *x = 1 / *x * 0 + (int)(16777216.0f + *x + 3); }";
        CHECK(clEnqueueTask(h.queue, build(h, source, counter), 0, NULL, NULL));
        EXPECT(read_counter(h, counter) == 16777220);
    }
    EXPECT(fegetround() == FE_DOWNWARD);
    for (int number = 1; number < 32; number++) {
        struct sigaction action;
        EXPECT(sigaction(number, NULL, &action) == 0 && (action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN));
    }
}

// The large copy starts Tandem's helper threads, while the host rounds down.
static void start_helpers_in_own_mode(void) {
    enum { COUNT = 1 << 22 };
    host h = open_host(CPU);
    int *values = calloc(COUNT, sizeof *values);
    size_t items = COUNT;
    fesetround(FE_DOWNWARD);
    cl_mem buffer = clCreateBuffer(h.context, CL_MEM_COPY_HOST_PTR, COUNT * sizeof *values, values, NULL);
    const char *source = "kernel void k(global int *x) { x += get_global_id(0); *x = 16777216.0f + (*x % 4 + 3); }";
    cl_kernel kernel = build(h, source, buffer);
    for (int round = 0; round < 10; round++) {
        CHECK(clEnqueueNDRangeKernel(h.queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL));
        CHECK(clEnqueueReadBuffer(h.queue, buffer, CL_TRUE, 0, COUNT * sizeof *values, values, 0, NULL, NULL));
        for (int i = 0; i < COUNT; i++) EXPECT(values[i] == 16777220);
    }
}

#define SCENE(name) \
    if (!strcmp(argv[1], #name)) return name(), 0

int main(int argc, char **argv) {
    alarm(120);
    SCENE(exit_while_kernels_run);
    SCENE(release_in_a_destructor);
    SCENE(fork_while_busy);
    SCENE(have_huge_private_arrays);
    SCENE(run_out_of_memory);
    SCENE(keep_own_state);
    SCENE(start_helpers_in_own_mode);
    return 2;
}
