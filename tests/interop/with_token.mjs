// The conformance suite cannot send a token. This adds one to its requests to the gateway, and changes nothing else.
import { subscribe } from "node:diagnostics_channel";
import http from "node:http";

const gateway = new URL(process.env.GATEWAY_URL);
const bearer = `Bearer ${process.env.GATEWAY_TOKEN}`;

// Both `fetch` and the undici package report here.
subscribe("undici:request:create", ({ request }) => {
  if (new URL(request.origin).origin === gateway.origin) request.addHeader("authorization", bearer);
});

const plainRequest = http.request;
http.request = (...words) => {
  const request = plainRequest(...words);
  if (request.host === gateway.hostname && String(words[0].port) === gateway.port) {
    request.setHeader("authorization", bearer);
  }
  return request;
};
