/* tare serve and tare check. */
#include "command.h"

#include "gateway.h"
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

/* A thread waits for the signals, since a signal handler may not post to the loop. */
typedef struct stopper {
    tare_task task;
    tare_post post;
    tare_loop *loop;
    sigset_t signals;
} stopper;

static void stop_loop(tare_task *task) {
    tare_loop_stop(TARE_CONTAINER(task, stopper, task)->loop);
}

static void *wait_for_signal(void *user) {
    stopper *self = user;
    int number;
    sigwait(&self->signals, &number);
    tare_loop_post(self->loop, &self->post);
    return NULL;
}

static int run_until_signal(gateway *services) {
    stopper stop = {.post.task = &stop.task, .loop = services->loop};
    pthread_t thread;
    tare_task_init(&stop.task, tare_loop_scheduler(services->loop), stop_loop);
    sigemptyset(&stop.signals);
    sigaddset(&stop.signals, SIGINT);
    sigaddset(&stop.signals, SIGTERM);
    signal(SIGPIPE, SIG_IGN);
    if (pthread_sigmask(SIG_BLOCK, &stop.signals, NULL) != 0 ||
        pthread_create(&thread, NULL, wait_for_signal, &stop) != 0) {
        return complain(EXIT_FAILED, "cannot start a thread");
    }
    gateway_print_urls(services);
    gateway_print_budget(services);
    puts("ready");
    fflush(stdout);
    tare_loop_run(services->loop);
    pthread_join(thread, NULL);
    return EXIT_DONE;
}

static int serve(char **arguments) {
    gateway services;
    int exit_status = gateway_plan(&services, arguments);
    exit_status = exit_status ? exit_status : gateway_start(&services);
    exit_status = exit_status ? exit_status : run_until_signal(&services);
    gateway_end(&services);
    return exit_status;
}

static int check(char **arguments) {
    gateway services;
    int exit_status = gateway_plan(&services, arguments);
    if (exit_status == EXIT_DONE) {
        gateway_print_urls(&services);
        gateway_print_budget(&services);
        puts("the settings are valid");
    }
    gateway_end(&services);
    return exit_status;
}

static void serve_help(void) {
    puts("Usage: tare serve [--config FILE] [--SECTION.KEY VALUE]...\n\n"
         "Runs the gateway until SIGINT or SIGTERM. Prints its URLs and memory, then \"ready\".\n");
    settings_print_help();
    puts("\nExample:\n  tare serve --http.port 8080 --server.root www");
}

static void check_help(void) {
    puts("Usage: tare check [--config FILE] [--SECTION.KEY VALUE]...\n\n"
         "Checks the settings and prints the memory that each service would take.\n");
    settings_print_help();
    puts("\nExample:\n  tare check --config tare.ini --http.connections 10000");
}

const command serve_command = {"serve", "Run the gateway", serve_help, serve};
const command check_command = {"check", "Check the settings and show the memory they take",
                               check_help, check};
