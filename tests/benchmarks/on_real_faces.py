"""The networks and their ablations on the study that real_faces.py cuts from the sample, over several seeds.

python tests/benchmarks/on_real_faces.py SAMPLE WEIGHTS [--seeds 3] [--held] [--models spectral cross_attention]
"""

import argparse
import sys
import tempfile
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))
from real_faces import film_windows, held_out_scores
from running import Work, sources_in


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sample", type=Path, help="a folder with manifest.csv and openface/")
    parser.add_argument("weights", type=Path, help="a folder with trained r2plus1d_18.pth and vggish.pth")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--held", action="store_true", help="show only each window's first frame")
    parser.add_argument(
        "--models", nargs="+", default=["spectral", "spectral_no_ds", "c3d_transformer", "cross_attention"]
    )
    options = parser.parse_args()
    runs = [f"{model}.seed{seed}" if seed else model for model in options.models for seed in range(options.seeds)]
    with tempfile.TemporaryDirectory() as folder:
        work = Work(Path(folder), {"sources": sources_in(options.weights.absolute()), "seeds": options.seeds})
        held_out_scores(work, film_windows(options.sample.absolute(), work.folder, options.held), runs)


if __name__ == "__main__":
    main()
