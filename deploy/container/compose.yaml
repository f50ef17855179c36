# A first try on a Linux host: docker compose -f deploy/container/compose.yaml up --build
# The profiles then appear at http://localhost:4040.
name: wick
services:
  pyroscope:
    image: grafana/pyroscope
    command: ["-usage-stats.enabled=false"]
    ports: ["127.0.0.1:4040:4040"]

  wick:
    build:
      context: ../..
      dockerfile: deploy/container/Dockerfile
    command: ["agent", "--user", "wick", "--pyroscope", "http://pyroscope:4040"]
    depends_on: [pyroscope]
    restart: unless-stopped
    pid: host
    uts: host # The node label is the host's name.
    cgroup: host
    read_only: true
    mem_limit: 1g
    ulimits:
      memlock: -1
    cap_drop: [ALL]
    cap_add:
      - BPF
      - PERFMON
      - SYS_PTRACE
      - DAC_READ_SEARCH
      - CHECKPOINT_RESTORE
      - SYSLOG
      # The agent drops these as it starts.
      - SYS_ADMIN
      - SETUID
      - SETGID
    security_opt:
      - no-new-privileges:true
      # The default profiles forbid reading processes outside the container.
      - apparmor:unconfined
      - label:disable
    volumes: ["data:/var/lib/wick"]

volumes:
  data:
