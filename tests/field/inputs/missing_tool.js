const { spawn } = require("child_process");

spawn("make-thumbnail", ["photo.jpg"]).on("close", () => console.log("done"));
