import { findProgram } from './programs.js';

export const chromiumPath = process.env.CHROMIUM ?? findProgram('chromium') ?? findProgram('chromium-browser');

/** Starts the machine's own Chromium, with none of its background traffic. */
export async function launchBrowser() {
  const { chromium } = await import('playwright-core');
  return chromium.launch({
    executablePath: chromiumPath,
    args: ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'],
  });
}
