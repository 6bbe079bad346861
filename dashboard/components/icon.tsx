const paths = {
  overview: 'M3 12h4l3-7 4 14 3-7h4',
  queues: 'M4 6h16M4 12h16M4 18h10',
  schedules: 'M12 3a9 9 0 100 18 9 9 0 000-18zM12 7v5l3 2',
  workers: 'M4 4h16v7H4zM4 13h16v7H4zM8 7.5h.01M8 16.5h.01',
  links: 'M4 8h15l-4-4M20 16H5l4 4',
  state: 'M9 4C5 4 8 12 4 12c4 0 1 8 5 8M15 4c4 0 1 8 5 8-4 0-1 8-5 8',
  blobs: 'M6 3h8l5 5v13H6zM14 3v5h5',
  reports: 'M5 20v-8M12 20V4M19 20V9',
  bad: 'M12 3a9 9 0 100 18 9 9 0 000-18zM12 7.5v5.5M12 16.5h.01',
  warn: 'M12 4l9.5 16h-19zM12 10v4.5M12 17.5h.01',
  good: 'M12 3a9 9 0 100 18 9 9 0 000-18zM8 12l3 3 5-6',
  search: 'M10.5 4a6.5 6.5 0 100 13 6.5 6.5 0 000-13zM15.5 15.5L20 20',
  next: 'M9 6l6 6-6 6',
};

export type IconName = keyof typeof paths;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  );
}
