// Runs functions of one shape in turn, each inlined at the address of the one before, under a thread
// name that says which. Each line of input is an order. Needs the flags of test_late_walks.py.
const fs = require('fs');
const vm = require('vm');
const { burn } = require('./burn.js');

const LOOP = 'for (let i = 0; i < 300; i++) x = (x * 31 + i) & 0xffffff; return x;';
const legs = [0, 1, 2, 3, 4, 5].map(n => vm.runInThisContext(`(function leg${n}(x) { ${LOOP} })`));

function recompiled(leg, count) {
  let sum = 0;
  for (let i = 0; i < count; i++) sum ^= leg(i);
  return sum;
}

function run(leg, seconds) {
  %DeoptimizeFunction(recompiled);
  recompiled(leg, 0); // It lets go of its code only at its next call.
  %ClearFunctionFeedback(recompiled);
  gc();
  gc();
  %PrepareFunctionForOptimization(recompiled);
  recompiled(leg, 5);
  %OptimizeFunctionOnNextCall(recompiled);
  recompiled(leg, 5);
  process.title = leg.name;
  burn(() => recompiled(leg, 3000), seconds);
  process.title = 'between';
}

// From here on, no other code is made that would shift the places.
for (const leg of legs) {
  %PrepareFunctionForOptimization(leg);
  leg(1);
  %OptimizeFunctionOnNextCall(leg);
  leg(1);
}
for (const leg of legs) run(leg, 0.001);
fs.writeSync(1, 'done\n');
while (fs.readSync(0, Buffer.alloc(64))) {
  for (const leg of legs) run(leg, 0.04);
  fs.writeSync(1, 'done\n');
}
