// The build replaces this by a bundle, since zod's hundred files would take a sixth of a start to load.
export { z } from 'zod';
