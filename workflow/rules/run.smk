# It is never closed, so the lock lasts as long as the process.
HELD = ExitStack()
STARTED = time.time()


onstart:
    or_stop(HELD.enter_context, ownership.taken(CONFIG))
    or_stop(logs.clear, CONFIG)
    MESSENGER.tell(started=True)
    os.environ[RUN_VARIABLE] = f"{socket.gethostname()}:{os.getpid()}"


onsuccess:
    MESSENGER.tell(finished=True)
    or_stop(MESSENGER.answers, CONFIG)
    # The scheduler leaves timers behind, and the exit would wait a second for them.
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()
    if failed := outcome.failed(CONFIG):
        # Else the next run would have nothing to do, and succeed.
        for name in failed:
            mark_done(RESULTS.output("measure", name))
        MESSENGER.error(f"No point gave a result in: {', '.join(failed)}")
        sys.exit(1)


onerror:
    MESSENGER.answers(CONFIG, STARTED)
    MESSENGER.error(logs.errors(CONFIG))


rule remember:
    output:
        MEMORY,
    log:
        log_of("remember"),
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "touch {output:q} {log:q}"
