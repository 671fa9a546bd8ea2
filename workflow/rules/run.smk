HELD = []
STARTED = time.time()


onstart:
    HELD.append(or_stop(announce.start, CONFIG, True))
    MESSENGER.tell(started=True)
    os.environ[RUN_VARIABLE] = f"{socket.gethostname()}:{os.getpid()}"


onsuccess:
    MESSENGER.tell(finished=True)
    or_stop(MESSENGER.answers, CONFIG)
    # The scheduler leaves timers behind, and the exit would wait a second for them.
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()
    if failed := announce.failed(CONFIG):
        # Else the next run would have nothing to do, and succeed.
        for name in failed:
            mark_done(Path(WIRING.output(Step("measure", name))))
        MESSENGER.error(f"No point gave a result in: {', '.join(failed)}")
        sys.exit(1)


onerror:
    MESSENGER.answers(CONFIG, STARTED)
    MESSENGER.error(announce.errors(CONFIG))


rule remember:
    output:
        MEMORY,
    log:
        f"{RESULTS}/logs/remember.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        "touch {output:q} {log:q}"
