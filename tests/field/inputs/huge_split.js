const upload = "x".repeat(140e6);
console.log(upload.split("").length);
