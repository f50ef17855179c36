// One kind of stack for each name: node kinds.mjs SECONDS NAME [ADD-ON]
import { createRequire } from 'module';
import { Worker, isMainThread, workerData } from 'worker_threads';
import { burn } from './burn.js';

function small() {
  let x = 0;
  for (let i = 0; i < 2000; i++) x = (x * 31 + i) & 0xffffff;
  return x;
}

// Too long to be inlined.
function spin() {
  let x = 0;
  for (let i = 0; i < 200000; i++) x = (x * 31 + i) & 0xffffff;
  if (x < 0) {
    console.log(x + 1, x + 2, x + 3, x + 4, x + 5, x + 6, x + 7, x + 8, x + 9, x + 10, x + 11, x + 12);
    console.log(x * 1, x * 2, x * 3, x * 4, x * 5, x * 6, x * 7, x * 8, x * 9, x * 10, x * 11, x * 12);
    console.log(x - 1, x - 2, x - 3, x - 4, x - 5, x - 6, x - 7, x - 8, x - 9, x - 10, x - 11, x - 12);
    console.log(x / 1, x / 2, x / 3, x / 4, x / 5, x / 6, x / 7, x / 8, x / 9, x / 10, x / 11, x / 12);
    console.log(x % 1, x % 2, x % 3, x % 4, x % 5, x % 6, x % 7, x % 8, x % 9, x % 10, x % 11, x % 12);
  }
  return x;
}

const numbers = Array.from({ length: 5000 }, (_, i) => (i * 7919) % 5003);
const text = 'ab'.repeat(50000);

class Größe {
  constructor() { this.value = this.計算𝒳; }
  get 計算𝒳() { return spin(); }
}

// A module with one function, which counts down from its argument.
const countDown = () => new WebAssembly.Instance(new WebAssembly.Module(Uint8Array.of(
  0, 97, 115, 109, 1, 0, 0, 0, 1, 5, 1, 96, 1, 127, 0, 3, 2, 1, 0, 7, 9, 1, 5, 99, 111, 117, 110, 116, 0, 0,
  10, 16, 1, 14, 0, 3, 64, 32, 0, 65, 1, 107, 34, 0, 13, 0, 11, 11,
  0, 15, 4, 110, 97, 109, 101, 1, 8, 1, 0, 5, 99, 111, 117, 110, 116))).exports.count;

function descend(depth) { return depth ? descend(depth - 1) + 1 : spin(); }
function* generate() { for (;;) yield spin(); }
const table = new Map(numbers.map((n) => [`key${n}`, n])), keys = [...table.keys()];

let made;
const kinds = {
  sort() { numbers.slice().sort(function compare(a, b) { return a - b + 0 * Math.imul(a, b); }); },
  lookup() { let sum = 0; for (const key of keys) sum += table.get(key); return sum; },
  regexp() { return /(a|b)*c/y.test(text); },
  json() { return JSON.parse(JSON.stringify(numbers)); },
  unicode() { return new Größe(); },
  anonymous() { return [1].map(
    () => spin()); }, // the anonymous function
  inlined() { for (let i = 0; i < 100; i++) small(); },
  generator() { return (made ??= generate()).next(); },
  deep() { return descend(299); },
  wasm() { (made ??= countDown())(1000000); },
  addon() { (made ??= createRequire(import.meta.url)(process.argv[4]))(function callback() { spin(); }); },
  wait() { for (let i = 0; i < 10; i++) spin(); Atomics.wait(made ??= new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5); },
  touch() { Buffer.allocUnsafeSlow(64 << 20).fill(1); },
  worker: spin,
};

const name = workerData ?? process.argv[3];
if (name === 'worker' && isMainThread) {
  for (let i = 0; i < 2; i++) new Worker(new URL(import.meta.url), { workerData: name, argv: [process.argv[2]] });
} else {
  if (isMainThread) console.log('warm');
  burn(function run() { kinds[name](); });
}
if (name === 'worker' && isMainThread) console.log('warm');
