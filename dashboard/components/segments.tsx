import { hrefWith, route } from '../lib/router.js';

/** The one of `choices` that the address names, or else the first. */
export function chosen<Choice extends string>(name: string, choices: Choice[]): Choice {
  return choices.find((choice) => choice === route.value.query[name]) ?? (choices[0] as Choice);
}

/** A choice that is kept in the address, as `name`. */
export function Segments({ label, name, choices }: { label: string; name: string; choices: string[] }) {
  return (
    <nav class="segments" aria-label={label}>
      {choices.map((choice) => (
        <a key={choice} href={hrefWith({ [name]: choice })} aria-current={choice === chosen(name, choices)}>
          {choice}
        </a>
      ))}
    </nav>
  );
}
