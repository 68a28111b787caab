// Preloaded into a Go program on Linux for x86-64, this shifts the wall clock of that process alone.
// The shift, in seconds, is the first 8 bytes of the file that CLOCK_SHIFT_FILE names, and may change while the program runs.
//
// Go calls the clock_gettime that it finds in the vDSO, at the address that the auxiliary vector gives. The constructor points that
// at a second mapping of this library. Nothing in that mapping is relocated, so the shift is mapped at a fixed address.
#include <elf.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SHIFT ((volatile long *)0x200000000000)

long __vdso_clock_gettime(long which, struct timespec *result) {
    long status = SYS_clock_gettime;
    __asm__ volatile("syscall" : "+a"(status) : "D"(which), "S"(result) : "rcx", "r11", "memory");
    result->tv_sec += which == CLOCK_REALTIME ? *SHIFT : 0;
    return status;
}

static void *map_file(const char *variable, void *address, int protection) {
    int file = open(getenv(variable), O_RDONLY);
    void *mapped = mmap(address, lseek(file, 0, SEEK_END), protection, MAP_SHARED, file, 0);
    if (mapped == MAP_FAILED || (address && mapped != address)) abort();
    close(file);
    return mapped;
}

__attribute__((constructor)) static void replace_vdso(int argc, char **argv, char **envp) {
    if (!getenv("CLOCK_SHIFT_FILE")) return;
    map_file("CLOCK_SHIFT_FILE", (void *)SHIFT, PROT_READ);
    while (*envp) envp++;
    Elf64_auxv_t *aux = (Elf64_auxv_t *)(envp + 1);
    while (aux->a_type != AT_NULL && aux->a_type != AT_SYSINFO_EHDR) aux++;
    if (aux->a_type == AT_NULL) abort();
    aux->a_un.a_val = (unsigned long)map_file("LD_PRELOAD", NULL, PROT_READ | PROT_EXEC);
}
