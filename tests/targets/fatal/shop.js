// Ends in the way that its argument names.
class OutOfStock extends Error {}

function reserve(item) {
  throw new OutOfStock(`no ${item} left`); // THROW
}

function order() {
  reserve("tea"); // CALL
}

const mode = process.argv[2];
if (mode === "printed") {
  process.on("uncaughtException", (error) => {
    console.error(error);
    process.exit(1);
  });
  order();
} else if (mode === "rejected") {
  Promise.resolve().then(order);
} else if (mode === "memory") {
  for (const orders = []; ; ) orders.push({ item: `tea ${orders.length}` });
} else if (mode === "exit") {
  process.exit(3);
} else {
  order();
}
