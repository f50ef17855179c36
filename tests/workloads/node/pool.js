// Starts one worker after another. They are alike but for their names, so each lays out its heap as
// the last one did. A worker's thread and its functions have its number.
const { Worker } = require('worker_threads');

const source = (n) => `
  require('fs').writeFileSync('/proc/thread-self/comm', 'job_${n}');
  function inner_${n}(x) { for (let i = 0; i < 3000; i++) x = (x * 31 + i) & 0xffffff; return x; }
  function outer_${n}() { let s = 0; for (let i = 0; i < 8000; i++) s ^= inner_${n}(i); return s; }
  outer_${n}();`;

function start(n) {
  console.log(n);
  new Worker(source(n), { eval: true }).on('exit', () => start(n + 1));
}

console.log('warm');
// The lines are counted from when the profiler is sampling.
require('fs').readSync(0, Buffer.alloc(1));
start(1000);
