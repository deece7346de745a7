// Loads a plug-in that uses OpenCL, and unloads it with the loader while a kernel runs. With -DPLUGIN, is that plug-in.
#include <dlfcn.h>

#include "host.h"

#ifdef PLUGIN
void work(void) {
    for (int kind = CPU; kind <= FPGA; kind++) {
        host h = open_host(kind);
        use_once(h, kind, 1);
        const char *slow = "kernel void k(volatile global int *x) { while (*x < 20000000) ++*x; }";
        CHECK(clEnqueueTask(h.queue, build(h, slow, new_counter(h)), 0, NULL, NULL));
    }
}
#else
static void *load_and_unload(void *path) {
    void *plugin = dlopen(path, RTLD_NOW);
    EXPECT(plugin);
    ((void (*)(void))dlsym(plugin, "work"))();
    EXPECT(dlclose(plugin) == 0);
    EXPECT(!dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_NOLOAD));
    return NULL;
}

// The thread ends after the unloading, and so do the variables that Tandem gave it.
int main(int argc, char **argv) {
    alarm(120);
    for (int round = 0; round < 3; round++) {
        pthread_t thread;
        pthread_create(&thread, NULL, load_and_unload, argv[1]);
        pthread_join(thread, NULL);
    }
    usleep(100000);
}
#endif
