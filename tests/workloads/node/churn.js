// Makes, runs, drops and moves code without end. Every name says under which phaseN it belongs.
// Needs --expose-gc and --allow-natives-syntax.
const vm = require('vm');
const { burn } = require('./burn.js');

const PHASES = 7;
const LOOP = 'for (let i = 0; i < 300; i++) x = (x * 31 + i) & 0xffffff; return x;';
const make = (name, source) => vm.runInThisContext(source, { filename: `/churn/${name}.js` });

// The same function is compiled again and again, each time with another callee inlined.
function recompiled(callee, count) {
  let sum = 0;
  for (let i = 0; i < count; i++) sum ^= callee(i);
  return sum;
}

const phases = [], callees = [];
for (let n = 0; n < PHASES; n++) {
  phases.push(make(`phase${n}`, `%NeverOptimizeFunction(phase${n}); function phase${n}(f, g) { f(g, 3000); }; phase${n}`));
  callees.push(make(`kept_${n}`, `(function kept_${n}(x) { ${LOOP} })`));
}

console.log('warm');
// Nothing changes until the profiler has had time to read the process.
require('fs').readSync(0, Buffer.alloc(1));
burn(() => phases[0](recompiled, callees[0]), 0.5);

let round = 0;
burn(function work() {
  const n = ++round, phase = phases[n % PHASES];
  phase(make(`fresh_${n}`, `(() => {
    function inner_${n}(x) { ${LOOP} }
    return function outer_${n}(_, count) { let s = 0; for (let i = 0; i < count; i++) s ^= inner_${n}(i); return s; };
  })()`));

  %DeoptimizeFunction(recompiled);
  %ClearFunctionFeedback(recompiled);
  gc();
  %PrepareFunctionForOptimization(recompiled);
  recompiled(callees[n % PHASES], 0 | phase(recompiled, callees[n % PHASES]));
  %OptimizeFunctionOnNextCall(recompiled);
  for (let i = 0; i < 3; i++) phase(recompiled, callees[n % PHASES]);
  require('fs').writeSync(1, 'round\n');
});
