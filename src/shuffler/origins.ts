import { demand } from '../support/errors.js';

export function checkOrigin(origin: string): void {
  demand(
    origin === '*' || (origin.length < 300 && /^[a-z][a-z\d+.-]*:\/\/[a-z\d.:[\]_-]+$/.test(origin)),
    "Each of origins must be '*', or one such as 'https://app.example', in lower case and with no path",
  );
}

export function allowsOrigin(origins: string[], origin: string): boolean {
  return origins.includes(origin) || origins.includes('*');
}
