const fs = require("fs");

for (let fd = 3; fd < 64; fd++) {
  try {
    fs.closeSync(fd);
  } catch {}
}
setTimeout(() => console.log("detached"), 10);
