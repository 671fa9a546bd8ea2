HELD = []
STARTED = time.time()


onstart:
    HELD.append(or_stop(announce.start, CONFIG))
    os.environ[RUN_VARIABLE] = f"{socket.gethostname()}:{os.getpid()}"


onsuccess:
    print(announce.answers(CONFIG), flush=True)
    # The scheduler leaves timers behind, and the exit would wait a second for them.
    for thread in threading.enumerate():
        if isinstance(thread, threading.Timer):
            thread.cancel()
    if failed := announce.failed(CONFIG):
        # Else the next run would have nothing to do, and succeed.
        for name in failed:
            mark_done(Path(WIRING.output(Step("measure", name))))
        sys.exit(f"No point gave a result in: {', '.join(failed)}")


onerror:
    print(announce.answers(CONFIG, STARTED), flush=True)
    print(announce.errors(CONFIG), file=sys.stderr, flush=True)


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
