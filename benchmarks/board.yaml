# Lua, cross-compiled by GCC and by Clang, and trained and measured over ssh, for languages.py.
# `board` is a host of your ssh config. On a real ARM board, remove the `emulator`.
# Debian: gcc-arm-linux-gnueabihf clang lld llvm libclang-rt-14-dev:armhf, and qemu-user on the host.
toolchains:
  arm-gcc: {cc: arm-linux-gnueabihf-gcc}
  arm-clang: {cc: clang --target=arm-linux-gnueabihf}

targets:
  board: {ssh: board, emulator: qemu-arm -cpu cortex-a7 -L /usr/arm-linux-gnueabihf}

programs:
  lua:
    source: {debian: lua5.4}
    build: make posix
    binary: src/lua
    run: $PROGRAM $DATASET
    datasets:
      train:
        command: >-
          echo 'local function f(n) return n < 2 and n or f(n - 1) + f(n - 2) end local t = {}
          for i = 1, 4000 do t[i] = tostring(i * 7919 % 10007) end table.sort(t) print(f(21), t[9])'
      measure:
        command: >-
          echo 'local function f(n) return n < 3 and n or f(n - 1) + f(n - 3) end local t = {}
          for i = 1, 5000 do t[i] = "k" .. i * 31 % 997 end table.sort(t) print(f(26), t[7])'
      unseen:
        command: >-
          echo 'local t, s = {}, 0 for i = 1, 30000 do t[i % 500] = {i} s = s + #t[i % 500] + i % 7 end
          for i = 1, 3000 do s = s + #("x" .. i):rep(3) end print(s)'

studies:
  lua-gcc: &study
    kind: flags
    program: lua
    toolchain: arm-gcc
    target: board
    baseline: as-built
    train: [train]
    hold_out: [unseen]
    budget: 2m
  lua-clang: {<<: *study, toolchain: arm-clang}
