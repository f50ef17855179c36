# Settings for `wick agent`. To use a line, remove the # at its start.
# Check the file with `wick check --config FILE`. SIGHUP (`systemctl reload wick`) applies the part
# above "Settings that need a restart". Flags and WICK_* variables win over this file.
# Values are the defaults, unless their comment says "for example".

# Backends. With none, profiles are kept on this host. All three take the same keys, and all these
# values are examples.
#pyroscope:
#  url: https://pyroscope.example.org
#  protocol: http
#  tenant: team-a                     # sent as X-Scope-OrgID
#  # Either a bearer token, or a user with a password. Files are read again for every push.
#  #token_file: /etc/wick/token
#  #user: wick
#  #password_file: /etc/wick/password
#  #header: ["X-Team: payments"]
#  #header_file: /etc/wick/headers    # headers that are secret, one on each line
#  #ca_file: /etc/wick/ca.pem
#  #cert_file: /etc/wick/client.pem
#  #key_file: /etc/wick/client.key
#  #ids: span                         # of a request; all needs Pyroscope 2.1
#  #max_size: 2MiB                    # larger profiles are split
#parca:
#  url: http://localhost:7070
#otlp:
#  url: http://localhost:4318

#history: false                       # keep profiles on this host even with a backend
#history_size: 256MiB
#history_age: 30d
#push_spread: 10s                     # pushes wait a random part of this; by default the interval
#push_timeout: 10s
#push_concurrency: 16                 # the most pushes under way to one backend
#shutdown_timeout: 5s

# Labels for every profile, for example:
#labels:
#  region: eu-west
#send_label: []                       # any of comm, thread, pid and cpu; each value makes a series
#max_series: 1000

# What to profile. By default, everything.
#match: 'unit!="backup.service"'      # for example
#pods: all                            # opt-out or opt-in: the annotation wick/profile decides

# Prometheus's relabel rules, for example:
#relabel_configs:
#  - source_labels: [namespace]
#    regex: kube-system|monitoring
#    action: drop
#  - source_labels: [service_name]
#    regex: '(.+)-canary'
#    target_label: service_name

# What the agent, its children and its BPF programs may use. Each can also be off.
#memory_budget: auto                  # 256MiB and twice the kernel's tables; or such as 64MiB
#cpu_budget: auto                     # about 1.25% of all CPUs; or such as 0.5%

#log_level: info                      # error, warning, info or debug
#log_format: text                     # or json

# Settings that need a restart.

#frequency: 19                        # samples a second on each CPU
#duty_cycle: []                       # such as [10s/5m] or [offcpu=10s/5m]
#request_labels: []                   # kept beside trace_id and span_id; or [all], or [none]
#max_label_values: 100                # of one such label for a service in an hour
#interval: 10s                        # the length of one profile
#profile: cpu                         # or a list: [cpu, 'wall{service_name="api"}']
#heap_sample: 128KiB                  # bytes allocated for each sample of a heap profile
# To profile a perf event, for example:
#event: context-switches
#skip_states: []                      # waits left out of offcpu and wall, such as poll
#skip_idle_threads: false
#max_threads: 8192                    # by default also 4 times the host's threads at the start
#pid: [1234]                          # for example; only these processes and their descendants
#cgroup: [/system.slice]              # for example; only these cgroups and those below them
#unwind: auto                         # or fp, for frame pointers only
#runtimes: all                        # or none, or some such as python,ruby
#max_depth: 512
#allow_risky_kernel: false            # sample even where that is known to lock the kernel up

#listen: 127.0.0.1:7171               # the page, /metrics, /healthz and /readyz; or off
#page: local                          # profiles on a loopback address only; or network, or off
#page_token_file: /etc/wick/page-token  # for example; `page: network` needs it
#page_host: [wick.example.org]        # for example; names that the page is reached by
#user: wick                           # for example; who an agent started as root becomes
#data_dir: /var/lib/wick
#spool_size: 256MiB                   # disk space for each backend's failed pushes
#spool_age: 1h                        # for Parca the default is 24h
#queue_size: 8MiB
#host_root: /                         # for example; where the files of container runtimes are

#kubernetes: auto                     # watch this node's pods when in a pod; or on, or off
#kubernetes_timeout: 2m30s            # connect again after this much silence
# Outside a pod, for example:
#kubernetes_url: https://kubernetes.example.org:6443
#kubernetes_token_file: /etc/wick/kubernetes-token
#kubernetes_ca_file: /etc/wick/kubernetes-ca.pem
#kubernetes_node: node-1

#cache_dir: /var/lib/wick/cache       # indexes of binaries, or off; under systemd /var/cache/wick
#cache_size: 512MiB
#demangle: short                      # or full, or none
#debuginfod: off                      # or URLs, separated by spaces

# The kernel's tables are sized by the number of CPUs and the frequency. To choose, for example:
#table_memory: 8MiB
#buffer_size: 2MiB
#count_entries: 8192
