// Launches kernels and builds programs from eight threads on both devices, and checks that nothing piles up.
//
//     cc -O2 tests/api/programs/stress.c -o target/stress -lOpenCL -pthread
//     target/release/tandem run -- target/stress 1000000 10000
#include <dirent.h>

#include "host.h"

enum { THREADS = 8, ROUNDS = 10, ITEMS = 64 };

// Idle workers stay, up to a limit that a busy moment may reach at any time.
enum { MOST_WORKERS = 16, MEMORY_SLACK_KB = 32 << 10 };

static int launches, programs;
static host shared[2];
static pthread_barrier_t pause_point;

static void CL_CALLBACK release_event(cl_event event, cl_int status, void *unused) {
    CHECK(status);
    CHECK(clReleaseEvent(event));
}

static void launch_many(host h) {
    cl_mem counter = new_counter(h);
    cl_kernel kernel = build(h, "kernel void k(global int *x) { atomic_inc(x); }", counter);
    for (int launch = 0; launch < launches; launch++) {
        size_t items = ITEMS;
        cl_event event;
        CHECK(clEnqueueNDRangeKernel(h.queue, kernel, 1, NULL, &items, NULL, 0, NULL, &event));
        if (launch % 64 == 63) CHECK(clWaitForEvents(1, &event));
        CHECK(launch % 16 ? clReleaseEvent(event) : clSetEventCallback(event, CL_COMPLETE, release_event, NULL));
    }
    EXPECT(read_counter(h, counter) == launches * ITEMS);
    CHECK(clReleaseKernel(kernel));
    CHECK(clReleaseMemObject(counter));
}

// Half of the threads share their context and queue with another, and the rest make a new context in each round.
static void *work(void *argument) {
    int thread = (size_t)argument, kind = thread % 2, shares = thread < THREADS / 2;
    for (int round = 0; round < ROUNDS; round++) {
        host h = shares ? shared[kind] : open_host(kind);
        launch_many(h);
        for (int program = 0; program < programs; program++)
            use_once(h, kind, (round * THREADS + thread) * programs + program);
        if (!shares) close_host(h);
        pthread_barrier_wait(&pause_point);
        pthread_barrier_wait(&pause_point);
    }
    return NULL;
}

static long descriptors(void) {
    long count = 0;
    DIR *folder = opendir("/proc/self/fd");
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

int main(int argc, char **argv) {
    EXPECT(argc == 3);
    launches = atoi(argv[1]) / THREADS / ROUNDS;
    programs = atoi(argv[2]) / THREADS / ROUNDS;
    for (int kind = CPU; kind <= FPGA; kind++) shared[kind] = open_host(kind);
    pthread_t threads[THREADS];
    pthread_barrier_init(&pause_point, NULL, THREADS + 1);
    for (size_t thread = 0; thread < THREADS; thread++) pthread_create(&threads[thread], NULL, work, (void *)thread);

    long memory[ROUNDS], running[ROUNDS], open[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        pthread_barrier_wait(&pause_point);
        usleep(20000);
        memory[round] = process_fact("VmRSS:"), running[round] = process_fact("Threads:"), open[round] = descriptors();
        printf("round %d: %ld KB, %ld threads, %ld descriptors\n", round, memory[round], running[round], open[round]);
        pthread_barrier_wait(&pause_point);
    }
    for (int thread = 0; thread < THREADS; thread++) pthread_join(threads[thread], NULL);
    EXPECT(memory[ROUNDS - 1] <= memory[2] + MEMORY_SLACK_KB);
    EXPECT(running[ROUNDS - 1] <= running[2] + MOST_WORKERS + sysconf(_SC_NPROCESSORS_ONLN));
    // The cache may be writing an entry.
    EXPECT(open[ROUNDS - 1] <= open[2] + 3);
    printf("%d launches and %d programs without a failure\n", launches * THREADS * ROUNDS, programs * THREADS * ROUNDS);
}
