import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { launchBrowser } from './browser.js';

/** Starts one Chromium for a file's tests, and gives the way to open an address in a fresh profile. */
export function useBrowser() {
  let browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser?.close());

  /** The test fails if the page throws, breaks its security policy, or asks another server for anything. */
  return async function visit(url, options) {
    const context = await browser.newContext(options);
    const page = await context.newPage();
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (line) => /Content.Security.Policy|Trusted/i.test(line.text()) && faults.push(line.text()));
    page.on(
      'request',
      (request) => new URL(request.url()).origin === new URL(url).origin || faults.push(request.url()),
    );
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    await page.goto(url);
    return page;
  };
}

/** Goes to a page of the dashboard, once signing in has finished. */
export async function goTo(page, path) {
  await page.getByRole('navigation', { name: 'Sections' }).waitFor();
  await page.evaluate((hash) => location.assign(hash), `#/${path}`);
}

/** An assertion on a part of the page's text, which waits until it holds. */
export const textOf = (locator) =>
  expect.poll(async () => (await locator.allInnerTexts()).join('\n').replace(/\s+/g, ' ').trim());

export const card = (page, name) => page.getByRole('region', { name, exact: true });
export const button = (within, name) => within.getByRole('button', { name, exact: true });
export const link = (within, name) => within.getByRole('link', { name });
export const rowsOf = (within) => within.locator('tbody tr');

export async function confirm(page, verb, question) {
  await button(page.getByRole('dialog', { name: question }), verb).click();
}
