// Runs the TypeScript compiler in one process, again and again: node compile.js TYPESCRIPT/lib
const ts = require(`${process.argv[2]}/typescript.js`);

const options = { lib: ['lib.es2020.d.ts'], types: [] };
for (;;) ts.getPreEmitDiagnostics(ts.createProgram([`${process.argv[2]}/typescriptServices.d.ts`], options));
