// Runs the graphs, away from the page's thread. It is no module, since LiteRT.js loads with importScripts.
const site = (path) => new URL(`../../${path}`, location).href;
const graphs = new Map();

const runtime = import(site("runtime/litert.js")).then(async (litert) => {
  const build = site(`runtime/litert_wasm${(await litert.supportsFeature("relaxedSimd")) ? "" : "_compat"}_internal`);
  const unpacked = (await fetch(`${build}.wasm.zlib`)).body.pipeThrough(new DecompressionStream("deflate"));
  self.Module = { wasmBinary: await new Response(unpacked).arrayBuffer(), printErr: console.debug };
  await litert.loadLiteRt(`${build}.js`);
  return litert;
});

/** The digest makes sure that the graph is the one whose names the page has, even during an update. */
async function compile(name, integrity) {
  const [litert, response] = await Promise.all([runtime, fetch(site(`model/${name}.tflite`), { integrity })]);
  return litert.loadAndCompile(new Uint8Array(await response.arrayBuffer()), { accelerator: "wasm" });
}

async function run({ name, integrity, rgba, size }) {
  if (!graphs.has(name)) graphs.set(name, await compile(name, integrity));
  const rgb = new Uint8Array(size * size * 3);
  for (let from = 0, to = 0; from < rgba.length; from += 4, to += 3) {
    rgb[to] = rgba[from];
    rgb[to + 1] = rgba[from + 1];
    rgb[to + 2] = rgba[from + 2];
  }
  const picture = new (await runtime).Tensor(rgb, [1, size, size, 3]);
  const outputs = Object.entries(await graphs.get(name).run({ picture }));
  const values = Object.fromEntries(outputs.map(([key, tensor]) => [key, tensor.toTypedArray().slice()]));
  for (const [, tensor] of outputs) tensor.delete();
  picture.delete();
  return values;
}

// One at a time, so answers come in the order of the questions.
let queue = Promise.resolve();
onmessage = ({ data }) => {
  queue = queue
    .then(() => run(data))
    .then(
      (outputs) => postMessage({ outputs }),
      (error) => postMessage({ error: String(error) }),
    );
};
