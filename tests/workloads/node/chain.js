// outer calls middle, which the optimiser inlines, and that calls leaf, which is too long to inline.
const { burn } = require('./burn.js');

function leaf(x) {
  for (let i = 0; i < 20000; i++) x = (x * 31 + i) & 0xffffff; // leaf's loop
  if (x < 0) {
    console.log(x, x + 1, x + 2, x + 3, x + 4, x + 5, x + 6, x + 7, x + 8, x + 9, x + 10, x + 11, x + 12);
    console.log(x, x * 1, x * 2, x * 3, x * 4, x * 5, x * 6, x * 7, x * 8, x * 9, x * 10, x * 11, x * 12);
    console.log(x, x - 1, x - 2, x - 3, x - 4, x - 5, x - 6, x - 7, x - 8, x - 9, x - 10, x - 11, x - 12);
    console.log(x, x / 1, x / 2, x / 3, x / 4, x / 5, x / 6, x / 7, x / 8, x / 9, x / 10, x / 11, x / 12);
    console.log(x, x % 1, x % 2, x % 3, x % 4, x % 5, x % 6, x % 7, x % 8, x % 9, x % 10, x % 11, x % 12);
  }
  // V8 keeps the lines of unoptimised code only once a stack trace has needed them.
  if (!leaf.traced) leaf.traced = new Error().stack;
  return x;
}

function middle(x, wanted) {
  const doubled = x + x;
  return wanted ? leaf(doubled) + 1 : 0; // middle's call
}

function outer(count, step) {
  let sum = 0;
  for (let i = 0; i < count; i++)
    sum ^= middle(i, i % step === 0); // outer's call
  return sum;
}

for (let i = 0; i < 300; i++) outer(2000, 1000);
console.log('warm');
burn(function work() { outer(100, 1); });
