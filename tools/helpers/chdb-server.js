// As much of ClickHouse's HTTP interface as faulttrace uses, over chdb, on a free loopback port.
// Its cluster has one shard: itself. It prints its URL and its version.
const fs = require("fs");
const http = require("http");
const os = require("os");
const path = require("path");
const { Session } = require("chdb");

const home = fs.mkdtempSync(path.join(os.tmpdir(), "chdb-"));
let session;

// A shard on the engine's own port is itself, and is never connected to. That port is ours anyway.
function startEngine(port) {
  const config = path.join(home, "config.xml");
  const shard = `<shard><replica><host>127.0.0.1</host><port>${port}</port></replica></shard>`;
  const cluster = `<remote_servers><crashes>${shard}</crashes></remote_servers>`;
  fs.writeFileSync(config, `<clickhouse><tcp_port>${port}</tcp_port>${cluster}</clickhouse>`);
  return new Session(path.join(home, "data"), { connectionArgs: [`--config-file=${config}`] });
}

async function answer(url, body) {
  const { query, wait_end_of_query, ...settings } = Object.fromEntries(url.searchParams);
  const [, table, format] = /^INSERT INTO (\S+) FORMAT (\w+)$/.exec(query ?? "") ?? [];
  if (!table) {
    return (await session.queryAsync(body.toString(), { format: "TabSeparated" })).bytes();
  }
  await session.insert({ table, format, values: body, settings });
  return "";
}

const server = http.createServer(async (request, response) => {
  const body = Buffer.concat(await request.toArray());
  try {
    response.end(await answer(new URL(request.url, "http://127.0.0.1"), body));
  } catch (error) {
    response.writeHead(500).end(error.message.replace(/^.*?(?=Code: )/s, ""));
  }
});
server.listen(0, "127.0.0.1", () => {
  session = startEngine(server.address().port);
  const version = session.query("SELECT version()", "TabSeparated").trim();
  console.log(`http://127.0.0.1:${server.address().port} ${version}`);
});
process.on("SIGTERM", () => {
  session.close();
  fs.rmSync(home, { recursive: true });
  process.exit();
});
