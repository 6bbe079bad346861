import type * as intake from '../generated/waybill/local/intake_pb.js';
import type * as analyzer from '../generated/waybill/v1/analyzer_pb.js';
import type * as shuffler from '../generated/waybill/v1/shuffler_pb.js';
import type { Plain } from '../support/service.js';

export type AnalyzerSettings = Plain<analyzer.AnalyzerSettings>;
export type DaysRequest = Plain<analyzer.DaysRequest>;
export type DestinationMessage = Plain<shuffler.Destination>;
export type Observation = Plain<intake.Observation>;
export type ReleaseBatch = Plain<shuffler.ReleaseBatch>;
export type ShufflerSettings = Plain<shuffler.ShufflerSettings>;
export type ShufflerTopicMessage = Plain<shuffler.ShufflerTopic>;
export type SubmitRequest = Plain<shuffler.SubmitRequest>;
export type ValueCountMessage = Plain<analyzer.ValueCount>;

/** The caller that a sender without a token is. No token can have this name. */
export const anyone = '#anyone';
