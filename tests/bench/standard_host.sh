#!/bin/bash
# Usage: standard_host.sh FOLDER SECONDS BUSY_SETS
# The standard host: Redis under load, Python and gcc keep every core busy, beside 200 idle
# processes. It is the first process of a PID and network namespace, so all of it ends together.
set -eu
cd "$1"
seconds=$2

for _ in $(seq 200); do
	sleep "$seconds" &
done

{
	printf '#include <%s.h>\n' math stdio stdlib string
	for i in $(seq 40); do
		echo "double f$i(char *s, int n) { double x = 0; for (int i = 0; i < n; i++)" \
			"x += sqrt(strlen(s + i) * $i) + atoi(s); printf(\"%f\", x); return x; }"
	done
} >unit.c

json_loop='
import json
document = {"users": [{"id": i, "name": f"user {i}", "tags": ["a", "b"], "score": i / 7} for i in range(200)]}
while True:
    json.loads(json.dumps(document))
'

for set in $(seq "$3"); do
	port=$((7000 + set))
	redis-server --bind 127.0.0.1 --port $port --save '' >/dev/null &
	until redis-cli -p $port ping >/dev/null 2>&1; do
		sleep 0.05
	done
	redis-benchmark -p $port -l -q -P 8 -r 10000 -t set,get,incr,hset,sadd >/dev/null &
	/usr/bin/python3 -c "$json_loop" &
	while gcc -O2 -c unit.c -o "unit$set.o"; do :; done &
done

echo ready
sleep "$seconds"
