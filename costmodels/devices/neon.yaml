# A 64-bit Arm server, or any CPU with 128-bit vectors. These are typical figures, not those of one chip.
version: 1
kind: cpu
hertz: 2.8e+9
vector_bytes: 16
vector_ops_per_cycle: 3         # on one core
multiply_adds_per_cycle: 3      # of whole vectors, on one core
l2_bytes: 1048576               # of one core
cache_bandwidth: 4.0e+10        # bytes a second, from the caches to one core
core_bandwidth: 1.5e+10         # bytes a second, from main memory to one core
memory_bandwidth: 1.0e+11       # bytes a second, from main memory to all cores
launch_seconds: 3.0e-8          # to call a kernel
fork_seconds: 1.5e-6            # to share a kernel with other threads, and wait for them
