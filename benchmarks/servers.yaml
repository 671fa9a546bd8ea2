# The servers of servers.py. `files` are written into the source. Each of the three loads is a file
# of words for the load's command: one trains, one chooses, and the third judges the winners.
memcached:
  debian: memcached
  setup: ./configure --disable-docs
  build: make memcached
  binary: memcached
  serve: $PROGRAM -u nobody -l 127.0.0.1 -p $PORT -t 1
  run: memcaslap -s 127.0.0.1:$PORT -T 1 -v 0.1 $(cat $DATASET)
  budget: 3m
  train: -x 60000 -c 32 -X 64 -d 10
  choose: -x 60000 -c 16 -X 256 -d 20
  # memcaslap prints no percentiles, so a client of ours is the third load.
  judging: python3 client.py $PORT
  p99: 'p99 (\S+)'
  files:
    client.py: |
      import socket, sys, time
      link, times = socket.create_connection(("127.0.0.1", int(sys.argv[1]))), []
      for n in range(1500):
          keys = [b"key%d" % ((n * 37 + k) % 5000) for k in range(50)]
          sets = b"".join(b"set %b 0 0 100 noreply\r\n%b\r\n" % (k, b"x" * 100) for k in keys[:10])
          began, reply = time.perf_counter(), b""
          link.sendall(sets + b"get " + b" ".join(keys) + b"\r\n")
          while not reply.endswith(b"END\r\n"):
              reply += link.recv(65536)
          times.append(time.perf_counter() - began)
      print("p99", 1000 * sorted(times)[-15])
nginx:
  debian: nginx
  setup: ./configure
  build: make
  binary: objs/nginx
  serve: sed s/PORT/$PORT/ bench.conf >live.conf; $PROGRAM -p "$PWD" -e stderr -c live.conf
  run: ab -q -n 8000 $(sed s/PORT/$PORT/ $DATASET)
  budget: 4m
  train: -k -c 16 http://127.0.0.1:PORT/index.html
  choose: -k -c 32 http://127.0.0.1:PORT/api/users/7?page=2
  judging: ab -q -n 10000 -k -c 8 -H 'Cookie:a=b' -e /dev/stdout http://127.0.0.1:$PORT/50x.html
  p99: '^99,(\S+)'
  files:
    bench.conf: |
      pid nginx.pid;
      events {}
      http {
          access_log off;
          keepalive_requests 100000;
          server {
              listen 127.0.0.1:PORT;
              root html;
              location ~ ^/api/(\w+)/(\d+) { return 200 "$1 $2 $arg_page\n"; }
          }
      }
  # By hand it is trained as one process, as its workers could not write their counts.
  by_hand: -g 'master_process off;'
redis:
  debian: redis
  build: make -C src redis-server MALLOC=libc
  binary: src/redis-server
  serve: $PROGRAM --bind 127.0.0.1 --port $PORT --save ''
  run: redis-benchmark -p $PORT --csv $(cat $DATASET) && redis-cli -p $PORT dbsize
  budget: 6m
  train: -n 30000 -P 32 -r 500 -t set,get,incr,lpush,hset,zadd
  choose: -n 40000 -P 16 -r 1000 -d 64 -t set,get,sadd,hset
  judging: redis-benchmark -p $PORT --csv -n 50000 -P 24 -r 20000 -d 16 -t rpush,rpop,mset,get
  p99: '^"GET",(?:"[^"]*",){5}"([^"]*)"'
