"""What a data scientist writes by hand: AUC, AP, five confusion matrices and two plots, without intervals."""

import base64
import io
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from sklearn import metrics

frame = pd.read_csv(sys.argv[1])
page = [f"<pre>AUC {metrics.roc_auc_score(frame.y, frame.s)} AP {metrics.average_precision_score(frame.y, frame.s)}"]
page += [str(metrics.confusion_matrix(frame.y, frame.s >= threshold)) for threshold in (0.1, 0.3, 0.5, 0.7, 0.9)]
fpr, tpr, _ = metrics.roc_curve(frame.y, frame.s)
precision, recall, _ = metrics.precision_recall_curve(frame.y, frame.s)
for x, y in ((fpr, tpr), (recall, precision)):
    picture = io.BytesIO()
    plt.figure()
    plt.plot(x, y)
    plt.savefig(picture, format="png")
    page.append(f'<img src="data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}">')
Path(sys.argv[2]).write_text("\n".join(page))
