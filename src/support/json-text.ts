import { messageOf, WaybillError } from './errors.js';
import { limits } from './limits.js';
import { checkSize } from './payload.js';

/** Parses JSON text from outside. What is too large or too deep is refused before it is parsed. */
export function parseUntrusted(text: string, what: string, maxBytes: number): unknown {
  if (text.length * 3 > maxBytes) checkSize(Buffer.byteLength(text), what, maxBytes);
  if (text.length > limits.maxPayloadDepth && isTooDeep(text)) {
    throw new WaybillError('INVALID_PAYLOAD', `${what} is nested over ${limits.maxPayloadDepth} deep. Flatten it.`);
  }
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new WaybillError('INVALID_PAYLOAD', `${what} is not valid JSON (${messageOf(error).toWellFormed()}).`);
  }
}

function isTooDeep(text: string): boolean {
  let depth = 0;
  let inString = false;
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '"') inString = !inString;
    else if (inString) index += character === '\\' ? 1 : 0;
    else if (character === ']' || character === '}') depth--;
    else if ((character === '[' || character === '{') && ++depth > limits.maxPayloadDepth) return true;
  }
  return false;
}
