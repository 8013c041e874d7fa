# Every setting, with its default. Override with `--config key=value` or `--configfile FILE`.
# docs/settings.md explains them.

# `demo`, a ChaLearn folder, a manifest CSV, or a folder of unlabelled videos.
data: demo
# Only the features that these read are computed. `mean` and `same_source` are always scored.
models: [spectral, cross_attention]
# `pretrained` or `untrained`, for R(2+1)D and VGGish. Unset: untrained on the demo, pretrained otherwise.
weights:
# Label columns. Unset: the Big Five.
targets:
# The lowest and highest label possible, for all targets or as `{target: [low, high]}`.
label_range: [0, 1]
# `official` (the data's own) or `by_source`.
split: official
split_seed: 0
# `paper` for the published settings.
preset:
# How many times to train each network, or a list of seeds.
seeds: 1
# `auto`, `cpu` or `cuda`.
device: auto
# `stop` or `skip`, for labelled clips whose video is not there.
missing: stop
# The run stops if a larger share of the clips is broken.
most_broken: 0.05

# Where weights come from: a URL or a Hugging Face name, or a path of your own.
sources:
  r2plus1d_18: https://download.pytorch.org/models/r2plus1d_18-91a641e6.pth
  r2plus1d_34: https://github.com/moabitcoin/ig65m-pytorch/releases/download/v1.0.0/r2plus1d_34_clip32_ig65m_from_scratch-449a7af9.pth
  vggish: https://github.com/harritaylor/torchvggish/releases/download/v0.1/vggish-10086976.pth
  whisper: openai/whisper-base
  bert: google-bert/bert-base-uncased
# Where files from URLs are kept.
weights_folder: ~/.cache/impressions

demo:
  clips: 96
  seed: 0

# Features

face:
  jpeg_quality: 85
  action_units:  # a file from `impressions fit-action-units`. Unset: ours.

pose:
  rate: 5  # frames a second; more than 5 means decoding the video again

behaviour:
  openface:  # a folder with CLIP.csv for each clip, to read in place of our head pose and action units
  least_visibility: 0.5  # below this, a joint is a guess and is not used
  hand_depth_weight: 0.5  # MediaPipe exaggerates how far a hand is in front of the head
  # confidence = 1 / (1 + exp(-slope * (x - centre)))
  head_tilt: {centre: 10, slope: 1}  # degrees
  thrust: {centre: -25, slope: -1, gate: 10}  # cm/s
  bob: {centre: -50, slope: -1, gate: 20}  # degrees/s
  mouth_corner: {centre: 1.2, slope: 6}  # AU20
  frown: {centre: 1.2, slope: 6}  # AU04
  small_mouth: {centre: 1.2, slope: 6}  # AU23
  wrinkle: {centre: 1.2, slope: 6}  # AU09
  crouch: {centre: 30, slope: -0.35}  # cm, as are the rest
  lean_forward: {centre: 10, slope: 4}
  fold_arms: {centre: 20, slope: -0.5, gate: 10}
  hand_to_face: {centre: 35, slope: -0.5}
  hand_to_mouth: {centre: 25, slope: -0.5, drop: 10}

r2plus1d:
  depth: 18  # or 34
  context_side: 7  # the context map is averaged down to this; 28 keeps it whole

transcript:
  language:  # for Whisper, such as `en`. Unset: detected.

# Models

spectral:
  segments:
    frames: 30
    hop: 6
    window: 72  # the most segments that one heatmap takes
    channels: [16, 32, 64]
    rates: [1, 2, 5]
    width: 96
    heads: 6
    layers: 2
    dropout: 0.1
    loss_weights: {prediction: 1, orthogonality: 0.0001, reconstruction: 0.05}
    samples_per_clip: 2  # in an epoch
    pretraining: {optimiser: adamw, rate: 0.002, weight_decay: 0.01, batch: 8, epochs: 8, patience: 3, halve_after: 2}
    training: {optimiser: adamw, rate: 0.0005, weight_decay: 0.01, batch: 8, epochs: 20, patience: 6, halve_after: 3}
  regressor:
    width: 32
    dropout: 0.2
    weigh_phase: true
    training: {optimiser: adamw, rate: 0.001, weight_decay: 0.01, batch: 16, epochs: 200, patience: 30, halve_after: 10}

cross_attention:
  width: 128
  heads: 2
  layers: 3
  dropout: 0.2
  window: 7  # the most chunks that the LSTMs take
  training: {optimiser: adamw, rate: 0.0003, weight_decay: 0.01, batch: 8, epochs: 60, patience: 10, halve_after: 4}
