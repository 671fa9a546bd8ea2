# Tunes Debian's Lua 5.4, which a sub-make builds as a static library and a small program.
programs:
  lua:
    source: {debian: lua5.4}
    build: make linux
    binary: src/lua
    run: $PROGRAM $DATASET
    datasets:
      # Calls, tables and strings.
      mixed:
        command: |
          cat <<'END'
          local function fib(n) return n < 2 and n or fib(n - 1) + fib(n - 2) end
          local words = {}
          for i = 1, 40000 do words[i] = tostring(i * 7919 % 10007) end
          table.sort(words)
          print(fib(30), #table.concat(words))
          END

studies:
  lua:
    kind: flags
    program: lua
    baseline: as-built
    # -O0 should lose by far, which shows that the flags reach the code that is timed.
    candidates: [-O0]
    search: {rounds: 5, points: 10}
