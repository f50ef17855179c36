// Calls `work` until the process has used so many seconds of CPU time, or for good.
exports.burn = function burn(work, seconds = Number(process.argv[2] ?? Infinity)) {
  const used = () => { const { user, system } = process.cpuUsage(); return (user + system) / 1e6; };
  for (const end = used() + seconds; used() < end; ) work();
};
