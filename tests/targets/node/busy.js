// Usage: node busy.js HOW MILLISECONDS. It runs for that much CPU time.
function heavy(x) {
  for (let i = 0; i < 30000; i++) x = (x * 31 + i) | 0;
  return x;
}

function light(x) {
  for (let i = 0; i < 10000; i++) x = (x * 31 + i) | 0;
  return x;
}

function fibonacci(n) {
  return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

const ways = {
  loops(x) {
    return light(heavy(x));
  },
  calls() {
    return fibonacci(22);
  },
  library(x) {
    const items = Array.from({ length: 500 }, (_, i) => ({ name: `item ${i}`, price: Math.sin(i) }));
    items.sort((a, b) => a.price - b.price);
    return JSON.parse(JSON.stringify(items)).filter((item) => /1.3/.test(item.name)).length;
  },
};

function work(way, milliseconds) {
  const start = process.cpuUsage();
  for (let x = 0; process.cpuUsage(start).user < milliseconds * 1000; ) {
    for (let i = 0; i < 5; i++) x = way(x);
  }
}

work(ways[process.argv[2]], Number(process.argv[3]));
