HELD = []
STARTED = time.time()


onstart:
    HELD.append(or_stop(announce.start, CONFIG, True))
    VOICE.tell(started=True)
    os.environ[RUN_VARIABLE] = f"{socket.gethostname()}:{os.getpid()}"


onsuccess:
    VOICE.tell(finished=True)
    or_stop(VOICE.answers, CONFIG)
    # The scheduler leaves timers behind, and the exit would wait a second for them.
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()
    if failed := announce.failed(CONFIG):
        # Else the next run would have nothing to do, and succeed.
        for name in failed:
            mark_done(Path(WIRING.output(Step("measure", name))))
        VOICE.error(f"No point gave a result in: {', '.join(failed)}")
        sys.exit(1)


onerror:
    VOICE.answers(CONFIG, STARTED)
    VOICE.error(announce.errors(CONFIG))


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
