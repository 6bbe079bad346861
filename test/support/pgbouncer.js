import { findProgram } from './programs.js';

export const pgbouncerPath = findProgram('pgbouncer', ['/usr/sbin']);
