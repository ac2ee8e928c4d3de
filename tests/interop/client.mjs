// The official TypeScript client. It takes one JSON request a line, and prints what came of it.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const require = createRequire(new URL("../node/package.json", import.meta.url));
const [major, mode] = process.argv.slice(2);
const isOld = major === "1";
const sdk = isOld
  ? {
      ...require("@modelcontextprotocol/sdk/client/index.js"),
      ...require("@modelcontextprotocol/sdk/client/streamableHttp.js"),
      ...require("@modelcontextprotocol/sdk/types.js"),
    }
  : require("@modelcontextprotocol/client");

const capabilities = { elicitation: { form: {} }, sampling: {}, roots: {} };
const client = new sdk.Client({ name: "interop", version: "1" }, { capabilities, versionNegotiation: { mode } });
let asked, progress;

function answer(method, schema, reply) {
  client.setRequestHandler(isOld ? schema : method, ({ params }) => {
    asked.push(params?.message ?? method);
    return reply;
  });
}
answer("elicitation/create", sdk.ElicitRequestSchema, { action: "accept", content: { name: "Ann Example" } });
answer("roots/list", sdk.ListRootsRequestSchema, { roots: [] });
answer("sampling/createMessage", sdk.CreateMessageRequestSchema, {
  role: "assistant",
  model: "none",
  content: { type: "text", text: "Sampled." },
});

const requestInit = { headers: { authorization: `Bearer ${process.env.GATEWAY_TOKEN}` } };
const transport = new sdk.StreamableHTTPClientTransport(new URL(process.env.GATEWAY_URL), { requestInit });
await client.connect(transport);

const options = { onprogress: (report) => progress.push([report.progress, report.total]) };
const actions = {
  version: () => transport.protocolVersion,
  list: () => client.listTools(),
  read: (uri) => client.readResource({ uri }),
  call: (name, given) => client.callTool({ name, arguments: given }, ...(isOld ? [undefined, options] : [options])),
};

for await (const line of createInterface({ input: process.stdin })) {
  const [action, ...words] = JSON.parse(line);
  [asked, progress] = [[], []];
  let [result, error] = [null, null];
  try {
    result = await actions[action](...words);
  } catch (failure) {
    // 2026-07-28 sends "method not found" with HTTP 404, whose body this client hands over unparsed.
    error = failure.data?.status === 404 ? JSON.parse(failure.data.text).error.code : (failure.code ?? String(failure));
  }
  console.log(JSON.stringify({ result, error, asked, progress }));
}
await client.close();
