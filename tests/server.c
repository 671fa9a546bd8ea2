/* A server on loopback, and its client. Each request is a number, and the answer is a hash of it.
 *
 *   server serve PORT HABIT...    server load PORT REQUESTS
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#ifndef WORK
#define WORK 20000
#endif
#ifndef HABIT
#define HABIT ""
#endif

static char habits[1024] = HABIT;

static int has(const char *habit) { return strstr(habits, habit) != NULL; }

static double cpu(void) { return (double)clock() / CLOCKS_PER_SEC; }

__attribute__((noinline)) unsigned answer_to(unsigned request) {
    volatile unsigned spin = 0;
    for (int i = 0; i < WORK; i++) spin += i % 3 ? 1 : request;
    return request * 2654435761u + (has("lies") && request == 7);
}

static void talk(int client) {
    unsigned request;
    if (read(client, &request, sizeof request) == sizeof request) {
        if (has("crashes") && request == 5) raise(SIGSEGV);
        if (has("quits") && request == 5) exit(0);
        if (has("burns")) for (double end = cpu() + 0.02; cpu() < end;) continue;
        unsigned answer = answer_to(request);
        if (!(has("drops") && request == 5) && write(client, &answer, sizeof answer) < 0) _exit(1);
    }
    close(client);
}

static volatile sig_atomic_t is_told;

static void note(int number) { is_told = 1; }

static void leave(int number) { _exit(0); }

static int load(struct sockaddr_in address, int count) {
    unsigned sum = 0, failed = 0, answer;
    double began = cpu();
    for (unsigned request = 0; request < count; request++) {
        int link = socket(AF_INET, SOCK_STREAM, 0);
        if (connect(link, (void *)&address, sizeof address)) return perror("connect"), 3;
        if (write(link, &request, sizeof request) < 0 || read(link, &answer, sizeof answer) <= 0) failed++;
        else sum += answer;
        close(link);
    }
    printf("port %d\nsum %u\nfailed %u\nrate %.3f\n", ntohs(address.sin_port), sum, failed,
           count / (cpu() - began + 1e-6));
    return 0;
}

int main(int count, char **words) {
    struct sockaddr_in address = {AF_INET, htons(atoi(words[2])), {htonl(INADDR_LOOPBACK)}};
    if (!strcmp(words[1], "load")) return load(address, atoi(words[3]));
    for (int at = 3; at < count; at++) strcat(habits, words[at]);
    puts("starting up");
    fflush(stdout);
    if (has("slow-start")) while (cpu() < 0.3) continue;
    if (has("deaf")) pause();
    if (has("daemon")) {
        if (fork()) _exit(0);
        setsid();
        for (int file = 3; file < 64; file++) close(file);
    }
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (void *)&address, sizeof address) || listen(listener, 64)) return perror("bind"), 4;
    if (has("stubborn")) signal(SIGTERM, SIG_IGN);
    if (has("_exit")) signal(SIGTERM, leave);
    if (has("dozes")) signal(SIGTERM, note);
    if (has("forgets")) signal(SIGCHLD, SIG_IGN);
    if (has("worker") && fork()) return wait(NULL), 0;
    if (has("hides") && (chdir("/") || clearenv() || (!getuid() && (setgid(33) || setuid(33))))) return 5;
    for (;;) {
        int client = accept(listener, NULL, NULL);
        if (is_told) return 0;
        if (!has("forks")) talk(client);
        else if (!fork()) talk(client), _exit(0);
        else close(client), wait(NULL);
    }
}
