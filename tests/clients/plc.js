// Plays a PLC with node-opcua. Each line of input is one command as JSON, and gets one line back.

const readline = require("node:readline");

console.log = console.error; // The library logs there.
const opcua = require("node-opcua-client");
const { OPCUACertificateManager } = require("node-opcua-certificate-manager");

const nodeId = (name) => `ns=2;s=${name}`;
const notifications = [];
let session;

const commands = {
  async connect({ url, policy = "None", userName, password }) {
    const trusted = new OPCUACertificateManager({ rootFolder: "pki" });
    const client = opcua.OPCUAClient.create({
      applicationUri: "urn:plc",
      certificateFile: "plc.crt",
      privateKeyFile: "plc.pem",
      clientCertificateManager: trusted,
      securityPolicy: opcua.SecurityPolicy[policy],
      securityMode: opcua.MessageSecurityMode[policy === "None" ? "None" : "SignAndEncrypt"],
      connectionStrategy: { maxRetry: 0 },
    });
    await client.connect(url);
    try {
      const login = { type: opcua.UserTokenType.UserName, userName, password };
      session = await client.createSession(userName && login);
    } catch (error) {
      await client.disconnect();
      throw error;
    }
    return (await session.readNamespaceArray())[2];
  },

  async read(names) {
    const values = await session.read(names.map((name) => ({ nodeId: nodeId(name) })));
    return values.map((each) => each.value.value);
  },

  async write(values) {
    const types = { string: "String", boolean: "Boolean", number: "Int32" };
    const writes = Object.entries(values).map(([name, value]) => ({
      nodeId: nodeId(name),
      attributeId: opcua.AttributeIds.Value,
      value: { value: { dataType: types[typeof value], value } },
    }));
    return (await session.write(writes)).map((status) => status.name);
  },

  async browse(name) {
    return (await session.browse(nodeId(name))).references.map((each) => each.nodeId.value);
  },

  async subscribe(name) {
    const subscription = await session.createSubscription2({
      requestedPublishingInterval: 50,
      publishingEnabled: true,
    });
    const item = await subscription.monitor(
      { nodeId: nodeId(name), attributeId: opcua.AttributeIds.Value },
      { queueSize: 10 },
      opcua.TimestampsToReturn.Both,
    );
    item.on("changed", (change) => notifications.push(change.value.value));
    return name;
  },

  notifications: async () => notifications,
};

(async () => {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    const [name, argument] = JSON.parse(line);
    const answer = await commands[name](argument).catch((error) => ({ error: error.message }));
    process.stdout.write(JSON.stringify(answer) + "\n");
  }
})();
