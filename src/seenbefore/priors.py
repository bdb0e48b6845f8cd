"""Every hand-set constant that shapes an answer, with its meaning and its evidence.

Figures are from `benchmarks/ablation.py`, on training images of the four benchmark sets and of
drawn plates: the mean change in points, over the galleries that consult the prior, when it is
turned off or set to the value given. They are from 15 galleries of up to 96 examples, or where they
say "large", from 5 of up to 392. Changes under a point are noise. Without figures, there is only a
reason. Sample and batch sizes, and values that stored embeddings depend on, stand where they are
used.
"""

# Whitening. With no axis shrunk, OSCR -0.3; large -2.7.
SHRINKAGE, SHRINKAGE_OF_DESIGNS = 0.01, 0.003  # where the search starts; see SHRINKAGES
WHITENED_AXES = 128  # later ones are barely shrunk. 32: OSCR +0.1; large -0.2
CLASS_STRESS = 0.67  # the gain of directions between classes. Off: OSCR +0.2; large -0.4
ORIGIN_CLASSES = 3  # the origin nears the classes' mean as they pass this. No centring: OSCR -0.5
WHITENING_COPIES = 4  # shifted, of a design, for loose crops. Off, on tight crops: OSCR +0.1
COPY_BUDGET = 900  # examples and copies together; more examples need no copies

# Scorers
KERNEL_NEIGHBOURS = 32  # bounds the system that each query solves
KERNEL_SHARPNESS = 3.0  # 1.5: OSCR -0.7. 6: -0.3
KERNEL_RIDGE = 0.05  # keeps the system solvable. A tenth, or ten times: OSCR 0.0
KERNEL_OF_CLASSMATES = 0.35  # caps what a large class can score. Off, even sizes: balanced -0.4
KERNEL_TIE_BREAK = 0.02  # orders the runners-up that have no neighbour. Off: OSCR 0.0
KERNEL_SHORTEST_QUERY = 0.8  # a blank at the origin must gain nothing from that. Off: OSCR 0.0
PROTOTYPE_CENTRE_SHARE = 0.7  # the rest serves merged classes. 0, or 1: OSCR -0.1, 0.0
NEGATIVE_REACH = 1.25  # 1.5 costs on unlike unknowns. Off, with unrelated negatives: balanced +2.3
GAUSSIAN_SAMPLES = 200  # from here on, a covariance is the class's own, as in the thesis
CONFIDENCE_SCALE = 1.6  # the thesis's 16, for cosines that spread by 0.1

# Patch matching
PATCH_WEIGHTS = {"kernel": 2.0, "prototype": 1.5}  # by scorer. Off: OSCR -1.7, at worst -17
PATCH_SLACK = 2  # patches that a match may be out of place. 0: balanced -1.5. 1: +0.4
MATCHED_EXAMPLES = 5  # of a class. 2: OSCR -0.2
MATCHED_CLASSES = 3  # 1: OSCR -0.5
MATCHED_GAP = 0.15  # classes further behind are skipped, for speed. Off: OSCR 0.0
WORST_PATCH_SHARE = 0.05  # of the blocks, which set the penalty. All: OSCR -2.1
LONE_MATCH = 0.7  # expected of a class with one example. 1: OSCR +1.6, balanced -0.4
LONE_MATCH_TRUST = 2 / 3  # since that is a guess. 1: OSCR +0.7

# The threshold. "Forecast" is how near the forecast of known images accepted comes to the truth.
# The share of unknowns that are look-alikes is a + b / classes. Off: balanced -1.1
LOOK_ALIKES = {"design": (0.3, 0.7), "photo": (0.1, 0.3)}
SCATTER = {"design": 0.27, "photo": 0.24}  # of known scores. 0.1: balanced -2.4, forecast -9.0
# What a new image scores beside a cropped copy, by classes. Off: balanced -3.7, forecast -12.9
COPY_CREDIT = {"design": ((2, 20), (0.75, 0.55)), "photo": ((10, 50), (0.52, 0.35))}
LONE_DESIGN = 0.12, 0.92  # its scatter and credit: it leads only empty frames, and by far
ENOUGH_KNOWN = 5  # with fewer held-out examples, cropped copies stand in
TRUSTED_KNOWN = 20  # so many count as much as SCATTER. 0: balanced -1.1, forecast -3.1
ENOUGH_NEGATIVES = 5  # with fewer, they give no forecast
ENOUGH_ACCEPTED = 3  # negatives above a threshold, before their share is believed
TRUSTED_NEGATIVES = 30  # so many count as much as all hidden classes. 0: balanced -0.7
LEAST_KNOWN_ACCEPTED = 0.8  # by default. 0.3: balanced -0.4, at worst -7
LEAST_ACCEPTED_IN_THESIS = 0.3  # its scorers maximise balanced accuracy, almost without a floor
BANDWIDTH = 0.3  # narrow, so as not to fatten the tails that goals depend on. 1: balanced +0.1
FLAT_TOP = 0.005  # the middle of nearly best thresholds is taken. Off: balanced -0.2, at worst -3
UNSURE = 0.2  # a score this near the threshold, in the spread of scores, is worth a person's look

# The range of a forecast
DOUBT_OF_LEAD = 0.8  # of one example. 8% of 96 small galleries fell under the range; at 0.5, 15%
WORTH_OF_COPIES = 6  # in held-out examples
MOST_LOOK_ALIKES = 2  # times LOOK_ALIKES

# The probability of an answer
UNKNOWN_SHARE = 0.3  # of queries, until field images tell
STEEPEST_ODDS = 16  # in log odds for a lead; a few examples that never fail prove no more
MARGIN_ODDS, MARGIN_TRUST = 12, 2  # the same for naming, as a guess; and that guess's weight

# Worn queries. Figures are OSCR on training images, as the camera of `benchmarks/cameras.py` or a
# milder one sees them. Twenty real road crops of two designs, none of them test images, helped.
WORN_COPIES = {"design": 3, "photo": 1}  # of each example; twice as many gain under a point
WORN_COPY_RANGE, MOST_WORN_COPIES = (48, 660), 8  # in a gallery; of one example
WEAR_RIDGE = 0.005  # of the scatter, in the probe for wear
# Examples are at 0 and worn copies at 1. On mild wear, designs at 0.6: -2.5; photos at 0.3: -1.2
WORN_FROM = {"design": 0.35, "photo": 0.7, "first stage": 0.4}
WORN_DEVIATIONS = 3  # of the examples on that scale, if that is more
WORN_LIKENESS = 0.8  # of a copy's cosine to their mean; road crops have over 0.9, junk under 0.75
DRAWING = 0.06  # the flat share of an image; photos of plates have 0.02, their artwork 0.12
WORN_SHRINKAGE, WORN_AXES = 0.25, 256  # of the clean whitening's. 0.5 and 128: designs -0.5
WORN_STRESS = 1.5  # 0.67 to 4 are within a point; real crops do better with more
WORN_PATCH_WEIGHT = 0.2  # of the usual one. Off: designs -1.3 or more; real crops lose from 0.33
WORN_CREDIT = {"design": 0.6, "photo": 0.75}  # what a real camera leaves of a worn copy's lead
LEAST_WORN_ACCEPTED = 0.5  # known and unknown overlap more, so LEAST_KNOWN_ACCEPTED would not do
WORN_GAINS = 1, 8  # keep the scale of worn scores sane where the two kinds barely part
WORN_WEIGHT = 0.5  # of the log error on worn copies, in the search; the clean one has 1
WORN_RIVALS = 2  # at each step of the search, so many are tried on worn copies too

# The first guess
CROWDING_OF_VARIETIES = 0.16, 0.24  # the helping views fade in. Off: OSCR -0.4, at worst -4
CROWDING_OF_DESIGNS = 0.5  # off: OSCR -8.9
WIDEST_GAP_OF_VARIETIES, WIDEST_GAP_OF_DESIGNS = 0.7, 0.3  # stand in where no class is near
FEWEST_CROPS, CROWDING_ERRORS = 24, 3  # more are embedded while so many errors change the guess
HELPER_WEIGHT, COLOUR_WEIGHT = 0.5, 0.2  # off: OSCR -1.6 and -2.2
LEAST_HELP = 0.2  # less is not worth a second encoder. 0: OSCR +0.2, balanced -0.5

# A stronger encoder. Figures here and in the next two parts are OSCR on training images of the
# benchmark sets, with cached features.
ERRORS_WORTH_A_TRY = 0.015, 3  # of OSCR, and that many held-out examples' worth
CLASSES_WORTH_A_TRY = 10  # where nothing can be held out; one example each leaves 7 to 36 points
PILE_WORTH_A_TRY = 50  # photos with no labels. It gains 2 points of pair F1 on birds, 9 on products
# Its weight beside all other views. Photos at 1: up to -2. Varieties without it: -3 to -8.
# Designs at 0.1: up to -4; at 0.5, from -2 on worn ones to +1.
STRONG_WEIGHTS = {"photo": 0.3, "variety": 3.0, "design": 0.25, "pile": 1.0}
STRONG_RIVALS = 0.1, 0.3, 1.0, 3.0  # the weights that may prove better
STRONG_PROOF = 2  # margins. On varieties all lie within a point, and examples favour the light ones
STRONG_GAIN_SHARE = 0.1  # of the errors, which it must remove to be worth its work
STRONG_WORN_COPIES = 200  # in a gallery; each costs as much as an example

# The cascade
ENOUGH_FOR_A_CASCADE = 30  # held-out examples, as known queries and as unknown ones
FIRST_STAGE_SHARE = 0.5  # of the variance. With less, what it calls unknown may only be unfamiliar
# The distances from the threshold to try, in errors of a stage's score. On birds and cub, OSCR is
# lost mostly below: up to -1.8 at 1, and -0.6 at 2. Above, to start at 1.4 would gain 0.1 at a
# fifth more work on birds. As they are, 16 galleries lose 0.4 on average, and at worst 1.9.
EXITS_BELOW, EXITS_ABOVE = (2, 2.5, 3, 4, 100), (1, 1.4, 2, 3)
CASCADE_DOUBT = 50  # over the number of trials, it widens that error: a few show no outliers
CASCADE_LOSS, EARLIER_STAGE_LOSS = 0.004, 0.002  # of OSCR and of right answers, when held out
CASCADE_WORK = 0.85  # the most that is worth a second network, as a share of one pass

# Names. With one example of each class they gain 5 to 12 points, with five 0 to 2.
# By scorer, for one example; and the power of the examples' number that divides it. With one
# example, 14: up to -2.5. 28: from -0.4 to +2. With five, a power of 1.1: -0.1 to -1.1.
NAME_WEIGHTS, NAME_FADING = {"kernel": 22.0, "prototype": 6.0}, 0.6
MOST_NAME_GAIN = 0.015  # a cosine. Off: up to +0.3; with few classes and half the names wrong, -2
NAMES_AGREE = 2.5  # a log likelihood; under it no name counts. Shuffled names never passed
LEAST_NAME_TRUST = 0.25
NAME_SHORTFALL = 0.06  # of a cosine, under that of the usual name; a pet's name falls further
# Of the usual weight, and the most cosine that it takes off. Names gain about 5 on worn photos, and
# 4 on photos beside artwork. Worn plates would lose 2, and without these limits 12.
WORN_NAME_WEIGHT, WORN_NAME_LOSS = 1 / 3, 0.06
MOST_NAMED = 20_000  # classes; each takes a third of an image's work, and 5 kB that a query loads

# Descriptions. All but the weights are cosines between an image and a text.
DESCRIBED_LEVELS = (0.57, 0.81), (0.18, 0.135)  # of own images, by the texts' cosine to "a photo."
DESCRIBED_GAP = 0.02  # from that level down to the best threshold, which was 0.005 to 0.03
DESCRIBED_SCATTER = 0.022  # of own images, and of others
DESCRIBED_CLEARANCE, NEGATIVES_BARRED = 0.01, 0.95  # above other classes; a share of negatives
DESCRIBED_CREDIT = 0.25  # of the examples' lead, for that gap: in doubt, examples win
RIVAL_DESCRIPTIONS, RIVAL_WEIGHT = 5, 0.4  # off: up to -5 among look-alikes, and 0 elsewhere
RIVAL_FALL = 0.36  # of the cosine to a rival, for the distance between the texts; 0.25 to 0.43
NEGATIVE_CLEARANCE, LEAST_NEGATIVE_COSINE = 0.03, 0.08  # above a class's examples; and at least
NEGATIVE_STEEPNESS = 4  # so that a description of no class leaves clear answers as they are

# Any orientation
OBLONG, TURNS_OF_OBLONGS, TURNS = 1.4, 2, 8  # an aspect; a long side already tells two turns

# The search. Without it, balanced -0.8; large, OSCR -1.6.
ENOUGH_TO_SEARCH = 10  # examples that can be held out
# Another shape first runs a heat on one class in so many; and the least size of that
HEAT_SHARE, ENOUGH_FOR_A_HEAT, CLASSES_FOR_A_HEAT = 4, 60, 8
MOST_VIEWS = 4  # bounds the width of an embedding
JOINING_WEIGHTS = 0.1, 0.3, 1.0  # of a further view; the middle one picks the view
SHRINKAGES = 0.003, 0.01, 0.03  # to try. None: OSCR 0.0; large -0.1, at worst -0.8
SEARCH_MARGIN = 0.04  # the gain in log error that a change must bring in any sample
SEARCH_DOUBT = 7  # and this over the sample's size. 0: balanced -0.9
ERROR_FLOOR = 0.02  # smaller errors on a sample say little. Off: OSCR -0.6, balanced -1.5
OSCR_SOFTNESS = 0.25  # in deviations of scores; ranks views that make no error. Off: balanced -0.2
COST_EXPONENT = 0.025  # tips near ties toward less work. Off: balanced -0.2
LEAST_VARIANCE = 0.05  # a view that barely varies must not be magnified without end
MATCHING_ALLOWANCE = 0.02  # the OSCR that it may cost, as examples seldom hold twins. 0: OSCR 0.0
FAST_LOSS = 0.02  # the OSCR that `tune --fast` may give up, as its help says
UNMEASURED_FAST_SCALE = 0.75  # of its input's sides, where nothing can be held out
SELF_TUNING_EXAMPLES = 300  # past this, an `add` would be slow if it tuned

# The group of an unknown. Figures are right groups less wrong ones, among rejected images, many of
# which have a group that the gallery lacks.
GROUP_CLASSES, GROUP_EXAMPLES = 16, 3  # that give evidence. 4 classes: -0.6. 1 example: +0.3
GROUP_TEMPERATURE = 0.07  # of cosines. Half: -1.7. Twice: +3.8
GROUP_VOTE_WEIGHT = 3.0  # of patches, for shared legends. Off: +7.6
GROUP_VOTE_TEMPERATURE = 0.03  # 0.1: +1.6
GROUP_UNRELATED = 0.2  # the cosine at which "none of these" competes. Off: -0.5; large -1.1
GROUP_FAINT = 0.25  # a cosine; with a blank's score too, the image is of another kind. Off: -4.5
GROUP_CONFIDENCE = 0.35  # below it, no group is given. 0: -1.5

# Discovery. Figures are pair F1, and "left": the known images that stay out of proposals.
CLUSTERING_SHRINKAGE = 0.01  # no whitening: -0.5; large -6.0
OVERFITTED = 3000  # up to so many examples, each is placed as if it were new. Off: -14.0
TRUSTED_PAIRS = 10  # so many classmates count as much as the pile's neighbours. Either alone: -0.5
NEAREST_TO_USUAL = 0.9  # the cosine of two classmates, over that of nearest neighbours. 1: -1.5
NEAR_CLASS_SHARE = 0.5  # the nearest class's cosine, as a guess. 0: +0.8; large +2.0
TRUSTED_CLASSES = 10  # so many count as much as that guess. 0: -0.1; large +1.5
# By the usual cluster's size. None: -2.8. With at most 8, classes of 100 fall apart: -27
SMOOTHED_SIZES, SMOOTHING_NEIGHBOURS = (1.5, 13.5, 32, 64), (0, 8, 8, 32)
# From the nearest class's cosine, at 0, to classmates', at 1; the cuts by classes.
SMOOTHING_GATE, SMOOTHING_GATE_WIDTH = 0.2, 0.06  # far neighbours count less. 0.6: about -1
SPARSE_CUTS = (6, 20), (0.5, 0.8)
DENSE_CUT = 0.7  # the same between smoothed points. 0.6: up to -1.6. 0.8: -0.7 to +1
REJECTION_SHARE = 0.17  # of a cosine: both images are accepted, or neither. Off: about -3
NOVELTY = 0.75  # that a proposal needs
ACCEPTED_WEIGHT = 1.0  # against it, of its accepted share
CHANCE_NOVELTY = 8.5  # what more a pair needs among known images
# What more it needs where its nearest class would otherwise be absent. Off, on known products
# from another shelf: about three times the proposals. It costs 2 where new classes have 3 images.
ABSENCE_NOVELTY = 3.5
PRESENT_IMAGES, BETTER_IMAGES = 5, 3  # that show a class to be in the pile; of any, of that one
PROVISIONAL_WEIGHT = 0.2  # such a class is little evidence that a pile is mostly known
SAME_PICTURE = 0.1  # of the distance between classmates; copies of one picture are no class
JOINING_MARGIN = -0.5  # for an image to go with a class; a usual unknown is at about -1
LIKE_NEGATIVES = 0.75  # of the cosine within a proposal; nearer a negative, it is unsure
MOST_PROVISIONAL_EXAMPLES = 30  # bounds what a wrong proposal can put into a gallery

# Discovery with no examples. Figures are pair F1 on training images.
PILE_CENTRING = 0.7  # of its mean. At 1, a design that is half the pile falls apart: -80
STAND_IN_CLASSMATES = 2  # to learn a whitening from. None: products -2
SMALL_PILE = 4  # over its size, more shrinkage; a few neighbours would explain each other away
CUTS_ALONE = 0.4, 0.5, 0.85  # the gate, of the nearest cosine; the sparse and the dense cut
LEAST_REACH = 20  # neighbours. If it stayed there, classes of 40 images would lose 37
LEAST_NEAREST = 0.2  # among unrelated images, the nearest is no classmate
SAME_SHOT = 0.93  # a cosine
NAME_SHARPNESS = 110  # of cosines to candidate names; the likelihood is best from 100 to 150
NAMED_MEMBERS = 5  # of a proposal; ten name it no better

# Twins. Figures are the AUROC of drawn pairs, as twins or classmates; whole embeddings have 0.65.
# It is 0.998 at the last layer, and 0.93 at layer 8.
TWIN_TINT = 0.5  # of the usual one. 1: 0.974
LIKE_PATCHES, LEAST_PATCH_SCATTER = 8, 0.03  # that forecast a match. Without its scatter: 0.88
WORST_BLOCKS = 5
TWIN_CUT = 2.2  # times classmates' median. 1.6 scatters real plates with frames: F1 -6

# The audit. Figures are F1 on planted faults, in 5 galleries.
MISLABELLED_LEAD = 0.25  # of the usual affinity, over an example's own class. 0: -0.6
LONE_AFFINITY = 0.7  # of the usual one, for a class's only example
# The cosine between two sets over that within them, by the smaller's size: few examples scatter
# it. With four, 0.93 finds 91% of doubled classes and 0.88 finds 96%, at twice the false alarms.
ONE_CLASS = (2, 4, 8), (0.93, 0.88, 0.93)
TWO_CLASSES = 0.4  # the same. 0.2: -2.1. 0.6: 0.0
FEWEST_IN_PART, LEAST_PART = 3, 0.15  # of a class, so that a few odd examples are no second class
FEWEST_TO_TELL, TOLD_APART = 3, 0.9  # examples and accuracy that clear two look-alikes. Off: -6.1

# Large galleries. Their tests hold these to the answers of the whole gallery.
LARGE_GALLERY = 6000  # examples; up to here, comparing a query with every one is quick
MANY_CLASSES = 100  # with fewer, a shortlist is much of the gallery
SHORTLIST, SHORTLIST_OF_DESIGNS = 8, 4  # a design's examples are wide, and close to their centre
SEARCHED_EXAMPLES = 800  # of the nearest classes, for a scorer that weighs a query's neighbours
MOST_CENTROIDS = 4  # of a class with several looks
CENTROID_REACH = 1.5  # a squared distance, over that to the nearest classmate; 0.5 in a round class
FITTED_EXAMPLES, FITTED_RIVALS = 3000, 3  # the sample for the fit; its rivals of each class
REFIT_SHARE = 0.1  # a smaller change barely moves the fit

# Duplicates
NEAR_DUPLICATE = 0.98  # the correlation of two fingerprints
SAME_FINGERPRINT = 0.995  # stricter, since a test image is left out on it
SAME_EMBEDDING = 0.93  # a cosine; a fixed camera takes many different pictures with one fingerprint
RECOMPRESSION = 8  # the grey levels by which a JPEG's copy may differ
DECODING_SHIFT = 0.2  # of a cell; a JPEG that is decoded at a smaller scale moves by up to a pixel

# Field images
FEWEST_FIELD_IMAGES = 20
FIELD_CREDIT = 0.8, 0.25  # the lead of known images there, over the expected one; and its doubt
FIELD_SCATTER = 0.33  # the least of known scores, in leads. Off: forecasts up to 19 points high
FIELD_EVIDENCE = 150  # in images, the most that any number counts for: the mixture is not exact
FIELD_LOOK_ALIKES = 0.3  # of unknowns, which score above decoys. 0.2: balanced -0.3; few classes -1
DECOY_SHORTFALL = 0.6  # of an unknown's decoy, in deviations of decoys

# Scores far from the forecast
FEWEST_FOR_DRIFT = 20  # answers
FEW_ACCEPTED = 0.3  # of the expected share
DRIFT_DROP = 0.3  # of the way from the usual score to the threshold
DRIFT_SHARE, DRIFT_ERRORS = 0.22, 3  # by which too few reach the usual score; in standard errors

# Bursts. Different pictures of one class seldom pass both of the first two tests.
SHIFTED_COPY = 0.9  # the correlation of two fingerprints at their best shift
SURE_COPY = 0.96  # the same, where no embedding can confirm it
NEAR_COPY, NEAR_COPY_OF_GAP = 0.1, 0.4  # a cosine distance; and of that to the nearest other class
MOVED_COPY = 0.4  # of that distance; so near, frames share a fold though their pixels differ
BURST_SECONDS = 2  # between two frames; a person who walks round a thing takes longer
LONGEST_BURST = 12  # frames
STOPPED_CLOCK = 3  # classes that share one capture time
MAIN_SOURCE = 0.75  # of a class's examples; a source with as many is not hidden whole

# Heat maps. `benchmarks/explanations.py` measures them together.
REGION_COMPACTNESS = 1.0  # the weight of a patch's place against its look
REGION_SOFTNESS = 0.5  # of a region's edge, in its mean squared radius
COVERED_SHARE = 0.2  # of the regions, in each probe
OCCLUSION_RIDGE = 0.1  # there are few more probes than regions

# The finder. Set by cross-validation on the training scenes: `benchmarks/scenes.py folds`.
SUBJECT_SPAN, SMALL_SUBJECTS = 1.5, 0.2  # patches across a subject at that quantile of their sizes
SURVEY_PATCHES, MOST_TILES = (256, 512, 1024), 3
SURVEYED_PATCHES = 48 * 1024  # to learn from; this and the next bound its time
SURVEY_WINDOWS, CLOSE_WINDOWS, TIGHT_WINDOWS = 120, 400, 300
ZOOMED_COPIES, SURVEY_ZOOM = 3, (0.58, 1.42)  # of a scene. With five scenes, 12 more animals in 100
WINDOWS_OF_A_SUBJECT = 16  # at most
# Standard deviations of a box: its shift, in sides; the log of its size; and that of each side.
SURVEY_ERROR, CLOSE_ERROR = (0.2, 0.3, 0.15), (0.08, 0.12, 0.15)
FALSE_HINTS = 60  # without them, twice as many false boxes
FINDER_CHANNELS = 128  # 256 find no more
BACKGROUND_WEIGHT, EDGE_PENALTY, TRIM_PENALTY = 3, 0.1, 3
CLOSE_PENALTY = 0.001
SURVEY_PENALTY, MANY_SUBJECTS = 4, 130  # over their number; with less, it misses 2 plates in 20
VOTES_AGREE, VOTE_USED = 0.4, 0.3  # as IoUs
SAME_SUBJECT = 0.6  # the share of the smaller box that lies in the larger
WINDOW_CORE = 0.35  # of its side, from its centre
SURVEY_SHARE = 0.3  # of a box's confidence; without it, shadows pass for animals
WORTH_A_LOOK, FOUND = 0.1, 0.45  # confidences; so low for classes that the scenes did not show
# A loose box costs plates and signs far more than a tight one, but exact boxes are best left alone.
INSET, EXACT_SIZE, MOST_INSET = 2, 0.05, 0.08  # times the mean error of a side beyond that; at most
MOST_SCENES, MOST_EMPTY_SCENES = 60, 12  # to learn from
RELEARN_GROWTH = 1.2  # times the scenes that a finder was learnt from

# Precision
INT8_HEADROOM = 1.1  # photos reach a little further than the drawn images that ranges come from
INT8_OUTLIER = 3  # times the reach of nearly all units. Off, DINOv2-base's cosine to float is 0.90
LEAST_COSINE = 0.985  # to 32 bits; on photos, the transformers have 0.995 to 0.997 in int8
QUICKER = 0.9  # the share of the time that a coarser precision may take, to be worth its drift

# Training
LEAST_GAIN, LEAST_GAIN_SHARE = 0.002, 0.1  # of OSCR, and of the error, to be worth a new encoder
MOST_DOUBT = 0.1  # the share of resamples in which it may be worse

# Advice
POOR_ACCURACY = 0.75  # below it, `info` warns that many names will be wrong
FAR_SHORT = 0.1  # so far under the forecast, `evaluate` says that the images differ
