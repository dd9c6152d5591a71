// The vendors' JavaScript SDKs. It reads its addresses from the environment, and prints what each call gave as JSON.
import Cartesia from "@cartesia/cartesia-js";
import { DeepgramClient } from "@deepgram/sdk";
import { ElevenLabsClient } from "@elevenlabs/elevenlabs-js";
import OpenAI from "openai";
import WebSocket from "ws";

// As a module, Cartesia's SDK takes this for a browser's, and puts its token in the socket's URL.
globalThis.WebSocket = WebSocket;

const { SERVER: url, TLS_SERVER: tlsUrl, KEY: key, TEXT: text } = process.env;
const CARTESIA = {
  model_id: "sonic-3",
  voice: { mode: "id", id: "leo" },
  output_format: { container: "raw", encoding: "pcm_s16le", sample_rate: 24000 },
};
const DEEPGRAM = { model: "aura-2-thalia-en", encoding: "linear16", sample_rate: 24000 };

const openai = (apiKey) => new OpenAI({ baseURL: `${url}/v1`, apiKey });
const elevenlabs = (apiKey) => new ElevenLabsClient({ baseUrl: url, apiKey });
const cartesia = (apiKey) => new Cartesia({ baseURL: url, apiKey });
const deepgram = (apiKey) => new DeepgramClient({ baseUrl: url, apiKey });

const fromBase64 = (data) => Buffer.from(data, "base64");
const bytesOf = async (reply) => Buffer.from(await reply.arrayBuffer());

async function joined(messages, audioOf) {
  const pieces = [];
  for await (const message of messages) pieces.push(await audioOf(message));
  return Buffer.concat(pieces.filter(Boolean));
}

const cartesiaAudio = (reply) => reply.type === "chunk" && fromBase64(reply.data);

/** Each takes an API key, and gives the text as 24 kHz PCM. */
const SPEECH = {
  async openai(key) {
    return bytesOf(await openai(key).audio.speech.create({ model: "tts-1", voice: "ash", input: text, response_format: "pcm" }));
  },
  async elevenlabs(key) {
    return joined(await elevenlabs(key).textToSpeech.convert("leo", { text, outputFormat: "pcm_24000" }), Buffer.from);
  },
  async elevenlabs_timestamps(key) {
    const lines = await elevenlabs(key).textToSpeech.streamWithTimestamps("leo", { text, outputFormat: "pcm_24000" });
    return joined(lines, (line) => fromBase64(line.audioBase64));
  },
  async cartesia(key) {
    return bytesOf(await cartesia(key).tts.generate({ ...CARTESIA, transcript: text }));
  },
  async cartesia_events(key) {
    return joined(await cartesia(key).tts.generateSSE({ ...CARTESIA, transcript: text }), cartesiaAudio);
  },
  async cartesia_browser(key) {
    const backEnd = new Cartesia({ baseURL: tlsUrl, apiKey: key });
    const { token } = await backEnd.accessToken.create({ grants: { tts: true }, expires_in: 60 });
    const socket = await new Cartesia({ baseURL: tlsUrl, token }).tts.websocket();
    if (!socket.socket.url.startsWith("wss:") || !socket.socket.url.includes("access_token=")) {
      throw new Error("The SDK did not connect as it does in a browser.");
    }
    const context = socket.context(CARTESIA);
    await context.push({ transcript: text });
    await context.no_more_inputs();
    return joined(context.receive(), cartesiaAudio).finally(() => socket.close());
  },
  async deepgram(key) {
    return bytesOf(await deepgram(key).speak.v1.audio.generate({ ...DEEPGRAM, container: "none", text }));
  },
  async deepgram_socket(key) {
    const socket = await deepgram(key).speak.v1.connect({ ...DEEPGRAM, reconnectAttempts: 1 });
    socket.connect();
    await socket.waitForOpen();
    socket.sendText({ type: "Speak", text });
    socket.sendFlush({ type: "Flush" });
    const pieces = [];
    for await (const message of socket) {
      if (message.type === "Flushed") break;
      if (message instanceof Blob) pieces.push(await bytesOf(message));
    }
    return Buffer.concat(pieces);
  },
};

async function outcome(speak, key) {
  try {
    return { audio: (await speak(key)).toString("base64") };
  } catch (error) {
    return { error: `${error.status ?? error.statusCode ?? ""} ${error.message}` };
  }
}

const results = { speech: {}, refused: {} };
for (const [name, speak] of Object.entries(SPEECH)) {
  results.speech[name] = await outcome(speak, key);
  results.refused[name] = await outcome(speak, "wrong");
}
results.voices = {
  elevenlabs: (await elevenlabs(key).voices.search()).voices.map((voice) => voice.voiceId),
  cartesia: (await cartesia(key).voices.list()).data.map((voice) => voice.id),
};
results.voice = (await elevenlabs(key).voices.get("JBFqnCBsd6RMkjVDRZzb")).name;
process.stdout.write(JSON.stringify(results), () => process.exit());
