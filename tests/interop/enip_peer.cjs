// Finds the adapter and uses it with st-ethernet-ip, with a connection and without. Prints JSON.
const { once } = require("node:events");
const { Browser, Controller } = require("st-ethernet-ip");

async function use(connected, speed) {
  const device = new Controller(connected);
  await device.connect("127.0.0.1", 0, false);
  await device.readControllerProps();
  const outputs = Buffer.from([speed, 0, 1]);
  await device.setAttributeSingle(4, 150, 3, outputs);
  const seen = {
    name: device.properties.name,
    serial: device.properties.serial_number,
    level: (await device.getAttributeSingle(4, 100, 3)).readFloatLE(0),
    outputs: (await device.getAttributeSingle(4, 150, 3)).toString("hex"),
    refusal: await device.setAttributeSingle(4, 100, 3, outputs).catch((e) => e.generalStatusCode),
  };
  await device.disconnect();
  return seen;
}

async function main() {
  const [found] = await once(new Browser(), "New Device");
  console.log(JSON.stringify({ found, connected: await use(true, 5), plain: await use(false, 6) }));
  process.exit(0);
}

main();
