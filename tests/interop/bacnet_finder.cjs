// Broadcasts Who-Is on 192.0.2.0/24 with bacnet-js, and prints the first device that answers.
const { once } = require("node:events");
const Client = require("@bacnet-js/client").default;

async function main() {
  const client = new Client({ broadcastAddress: "192.0.2.255", apduTimeout: 30000 });
  await once(client, "listening");
  // The link may not be up yet.
  const asking = setInterval(() => client.whoIs(), 100);
  const [answer] = await once(client, "iAm", { signal: AbortSignal.timeout(30000) });
  clearInterval(asking);
  const { sender } = answer.header;
  const instance = answer.payload.deviceId;
  const { values } = await client.readProperty(sender, { type: 8, instance }, 77);
  console.log(JSON.stringify({ address: sender.address, instance, name: values[0].value }));
  process.exit();
}

main();
