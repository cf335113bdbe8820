"""What the names of columns and classes suggest. A hint makes a candidate; the data then has to bear it out."""

import re
from functools import cache
from itertools import combinations
from typing import NamedTuple

from reportgen.i18n.text import normalize

# Chinese terms, simplified and traditional, under the English word that the hints know them by.
_CHINESE = {
    "": "值 的 列",
    "actual": "实际 實際 真实 真實 真值 实测 實測 观测 觀測 观察值",
    "gold": "金标准 金標準 标准答案 標準答案 参考答案 參考答案",
    "label": "标签 標籤 标注 標註 标记 標記 人工标注 人工標註 人工标签 因变量",
    "target": "目标 目標 目标变量",
    "outcome": "结局 結局",
    "class": "类别 類別 分类 分類 类型 類型 类 類",
    "diagnosis": "诊断 診斷",
    "status": "状态 狀態",
    "pred": "预测 預測 预估 預估 推理 判定 识别 識別",
    "output": "输出 輸出",
    "flag": "标志 標誌 标识",
    "answer": "答案 回答 回复 回覆",
    "prob": "概率 機率 几率 可能性",
    "score": "得分 分数 分數 评分 評分 分值 打分",
    "risk": "风险 風險",
    "confidence": "置信度 可信度 信心",
    "logit": "对数几率 對數機率",
    "correct": "正确 正確 答对 答對 对错 對錯",
    "error": "错误 錯誤 误差 誤差",
    "match": "一致 匹配 命中",
    "loss": "损失 損失",
    "threshold": "阈值 閾值",
    "model": "模型",
    "method": "方法 算法 演算法 分类器 分類器",
    "baseline": "基线 基線",
    "logistic": "逻辑回归 邏輯迴歸",
    "forest": "随机森林 隨機森林",
    "tree": "决策树 決策樹",
    "svm": "支持向量机",
    "nn": "神经网络 神經網路",
    "name": "名称 名稱 名",
    "version": "版本",
    "feature": "特征 特徵",
    "annotator": "标注员 標註員 标注者 审核员",
    "id": "编号 編號 序号 序號 索引 号 號",
    "row": "行号 行號",
    "sample": "样本 樣本 抽样 抽樣",
    "weight": "权重 權重 权数 權數",
    "count": "数量 數量 计数 計數 频数 頻數 频次 人数 人數 例数 样本数 个数",
    "fold": "折 折数 折數 折次 交叉验证折 交叉驗證折",
    "cv": "交叉验证 交叉驗證",
    "repeat": "重复 重複 重复次数",
    "iteration": "轮次 輪次 迭代",
    "bootstrap": "自助 自助法 自助抽样",
    "resample": "重抽样 重采样",
    "dataset": "数据集 資料集 數據集",
    "split": "划分 劃分 数据集划分 数据划分",
    "train": "训练 訓練 训练集 訓練集",
    "validation": "验证 驗證 验证集 驗證集",
    "test": "测试 測試 测试集 測試集",
    "patient": "患者 病人 病历 病歷 住院号",
    "subject": "受试者 受試者",
    "customer": "客户 客戶",
    "user": "用户 用戶",
    "hospital": "医院 醫院",
    "sex": "性别 性別",
    "age": "年龄 年齡",
    "region": "地区 地區 区域 區域 省份 城市",
    "channel": "渠道",
    "group": "分组 分組 组别 組別",
    "grade": "等级 等級 评级 評級",
    "date": "日期 月份 年份 季度",
    "time": "时间 時間",
    "visit": "随访 隨訪 就诊",
    "is": "是否 有无 有無",
    "yes": "是 有",
    "not": "否 不 不是 未 非 无 無 没有 沒有",
    "positive": "阳性 陽性 正例 正类 正類 正样本 正面",
    "negative": "阴性 陰性 负例 負例 负类 負類 负样本 负面 負面",
    "normal": "正常",
    "abnormal": "异常 異常",
    "benign": "良性",
    "malignant": "恶性 惡性",
    "default": "违约 違約",
    "fraud": "欺诈 詐欺",
    "unknown": "未知 不确定 不確定 不知道 无法 無法 拒答 抱歉",
}
_ENGLISH = {term: english for english, terms in _CHINESE.items() for term in terms.split()}
_HAN = r"[\u3400-\u9fff]"
_CHINESE_WORD = re.compile("|".join([*sorted(_ENGLISH, key=len, reverse=True), _HAN]))
_WORD_EDGE = re.compile(rf"^|$|(?<=[\W_]|{_HAN})|(?=[\W_]|{_HAN})|(?<=[a-z])(?=[A-Z])|(?<=\D)(?=\d)|(?<=\d)(?=\D)")
_MOST_EDGES = 60


@cache
def words(name: str) -> str:
    """A name as lower-case words: `rawPrediction`, `p1` and `预测概率` are "raw prediction", "p 1" and "pred prob".

    A Chinese character that is part of no known term is a word of its own.
    """
    spaced = _CHINESE_WORD.sub(lambda term: f" {_ENGLISH.get(term[0], term[0])} ", name)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[^\W\d])(?=\d)", " ", spaced)
    return " ".join(re.findall(r"[^\W_]+", normalize(spaced)))


class Hint:
    """Regular expressions for one of a name's `words`, for any part of them, or for the whole."""

    def __init__(self, *, word: str = "", part: str = "", whole: str = "") -> None:
        patterns = [(word, rf"\b({word})\b"), (part, part), (whole, f"^({whole})$")]
        self._pattern = re.compile("|".join(pattern for given, pattern in patterns if given))

    def fits(self, name: str) -> bool:
        return bool(self._pattern.search(words(name)))


# From the surest name of a label to the least sure.
TRUTH = Hint(
    word="true|truth|actuals?|gold|gt|observed|groundtruth|ytrue|(correct|right) (answer|label|class|option|choice)",
    whole="obs|expected|references?|y test",
)
LABEL = Hint(word="labels?|targets?", whole="y|outcome")
MAYBE_LABEL = Hint(
    word="class|classes|outcome|category|diagnosis|response|status|tags|topics|genres|categories", whole="correct"
)
# What describes a case. Scores often follow it closely, and yet it is seldom what they predict.
_ATTRIBUTES = (
    "sex|gender|male|female|race|ethnicity|age|season|year|month|day|weekday|hour|region|country|state|city|site"
    "|group|segment|language|lang|source|channel|device|batch|epoch|seed"
)
ATTRIBUTE = Hint(whole=f"({_ATTRIBUTES})( .*)?|.* ({_ATTRIBUTES})")
PROTECTED = Hint(
    word="sex|gender|race|ethnicity|ethnic|religion|nationality|disability|disabled|age (group|band|cat|range)",
    part="性 [别別]|种 族|種 族|民 族|宗 教|国 籍|國 籍|年 [龄齡] [段组組]",
)
RATER = Hint(word="annotators?|raters?|human|reviewer|coder|reader")
GRADE = Hint(word="grade|rating|band|tier|decile|bucket|notch", whole="risk (class|group|level|category)")
# In a column of 0 and 1, these say whether an answer was right.
CORRECTNESS = Hint(
    word="(in)?correct|correctness|wrong|right|error|hit|match|matches|miss|misclassified|acc|accuracy|em|f 1|ok"
    "|pass|passed|success|solved"
)

PREDICTION = Hint(
    part="pred|guess|filtered resps", word="y?hat|decision|flag|flagged|out|outputs?|estimate|assigned|argmax"
)
PROBABILITY = Hint(part="prob|softmax|sigmoid", word="p|pr|pd")
SCORE = Hint(
    part="score|prob|pred|logit|risk|softmax|sigmoid|resps|loglik",
    word="p|pr|pd|y?hat|decision|margin|conf|confidence|certainty|out|outputs?|likelihood|posterior|odds|logp",
)
ANSWER = Hint(word="answers?|responses?|resps|reply|completions?|generations?")  # a model's, or the right one
ALGORITHM = Hint(
    part="xgb|lgb|boost|forest|bert|gpt|llama|resnet|logistic|logreg",
    word="model|baseline|champion|challenger|svm|svc|nn|mlp|cnn|lstm|rf|lr|glm|glmnet|gbm|knn|lda|nb|tree|cart|rpart"
    "|linear|llm",
)
CONFIDENCE = Hint(word="conf|confidence|certainty|max|top")
LOGIT = Hint(part="logit|log ?odds|log ?prob|log ?softmax|log ?lik|resps", word="logp")
LOG_PROBABILITY = Hint(part="log ?prob|log ?softmax", word="logp")
MARGIN = Hint(word="decision|margin|distance|dist|votes?|similarity")
INPUT = Hint(part="feature|embed|token", word="input|inputs|mask|hidden|x")
# Figures about a prediction, most of which were worked out from the label.
DIAGNOSTIC = Hint(word="loss|error|residual|entropy|uncertainty|threshold|cutoff|std|sd|se|lower|upper|rank|time|ms")

ID = Hint(word="id|ids|idx|index|uuid|key|row|rowid|inst", whole="case|sample|instance|example|item|unnamed 0")
ROW_NUMBER = Hint(word="row|index|idx", whole="unnamed 0")
COUNT = Hint(whole="n|count|counts|freq|frequency|cases")
WEIGHT = Hint(part="weight", whole="w|wt")
SAMPLING_WEIGHT = Hint(whole="(sample|sampling|case|survey|instance) weights?")
MODEL = Hint(
    whole="(model|method|algorithm|algo|classifier|clf|learner|estimator|system|wflow|workflow|config|checkpoint"
    "|approach|architecture|backbone)"
    "( (name|id|type|version))?"
)
SPLIT = Hint(whole="(data )?(split|set|subset|dataset|partition|phase|stage)( name)?")
_NUMBER = "( (id|index|idx|no|nr|num|number|assignment))?"
FOLD = Hint(whole=f"(cv |k |test |val |outer )?(folds?|kfold){_NUMBER}")
MAYBE_FOLD = Hint(whole=f"cv|(cv )?(split|iter|iteration|resample){_NUMBER}")
RESAMPLE = Hint(whole=f"resample{_NUMBER}", word="boot|bootstraps?")
REPEAT = Hint(whole=f"(cv )?(repeat|rep|repetition){_NUMBER}")
MAYBE_REPEAT = Hint(whole=f"(cv )?(run|seed|random state|iter|iteration){_NUMBER}")
_UNITS = (
    "cluster|patient|subject|participant|person|user|customer|client|account|household|family|student|speaker|author"
    "|animal|device|machine|hospital|clinic|school|session|conversation|document|doc|video|recording|slide|study"
)
CLUSTER = Hint(whole=f"({_UNITS}) ?(id|idx|no|nr|num|number|key|uuid|code|name)?|group id|mrn|pid")
TIME = Hint(word="date|datetime|time|timestamp|ts|ds|day|week|month|quarter|year|period|cutoff", whole="t")
SEED = Hint(whole=f"((random )?seed|random state|repeat|rep|repetition|attempt){_NUMBER}")
OCCASION = Hint(word="visit|time|date|day|week|month|year|wave|session|period|eye|side|slice|frame|trial|view")

_YES = Hint(
    whole="1|true|t|yes|y|pos|positive|event|case|present|abnorm|abnormal|spam|fraud|malignant|churn|churned|default"
)
_NO = Hint(whole="0|false|f|no|n|neg|negative|control|absent|norm|normal|ham|legit|benign", word="no|not|non")
NO_ANSWER = Hint(
    word="unknown|unsure|uncertain|unclear|abstain|abstained|refuse|refused|refusal|cannot|sorry|invalid|error|timeout",
    whole="|n a|na|nan|none|null|idk|skip|no answer",
)
MOST_UNNAMED_MODELS = 5  # more columns without a hint in their names may all be inputs
# Hugging Face's Trainer saves logits and labels under these names.
TRAINER_COLUMNS = ("predictions", "label_ids")


def may_be_output(name: str) -> bool:
    return SCORE.fits(name) or PREDICTION.fits(name) or ALGORITHM.fits(name)


def is_surely_output(name: str) -> bool:
    """Whether only a model's column would be named so. `fraud_flag` and `high_risk` may be labels too."""
    return bool(re.search(r"pred|\by?hat\b|resps", words(name))) or PROBABILITY.fits(name) or ALGORITHM.fits(name)


def label_sureness(name: str) -> int:
    """How surely a name is that of a label, from 0 to 3."""
    if TRUTH.fits(name):
        return 0 if SCORE.fits(name) else 3
    if may_be_output(words(name).replace("flag", "")) or RATER.fits(name):
        return 0
    if LABEL.fits(name):
        return 2
    return 1 if MAYBE_LABEL.fits(name) else 0


def model_words(name: str) -> set[str]:
    """The words of a column's name that say whose output it is, such as `new` in `new_pred_proba`."""
    kinds = (PREDICTION, SCORE, LABEL, MAYBE_LABEL, CONFIDENCE, ANSWER, ID)
    return {word for word in words(name).split() if not any(kind.fits(word) for kind in kinds)}


def likeness(first: str, second: str) -> int:
    """2 if two columns are named for the same model, 1 if they may be, and 0 if they are named for different ones."""
    ours, theirs = model_words(first), model_words(second)
    return int(ours <= theirs) + int(theirs <= ours)


def usual_positive(classes: list[str]) -> int | None:
    """Which of two classes is the positive one by convention, as in 0 and 1, -1 and 1, or `fraud` and `not fraud`."""
    if len(classes) != 2:
        return None
    names = [re.sub(r"^\d+:", "", name) for name in classes]  # Weka numbers them: 1:yes
    if all(re.fullmatch(r"[+-]?\d+", name) for name in names):
        numbers = [int(name) for name in names]
        return numbers.index(1) if sorted(numbers) in ([0, 1], [-1, 1]) else None
    for yes, no in ((0, 1), (1, 0)):
        is_negation = re.fullmatch(f"(no|not|non) ?{re.escape(words(names[yes]))}", words(names[no]))
        if is_negation or (_YES.fits(names[yes]) and _NO.fits(names[no])):
            return yes
    return None


def number_in(name: str) -> str | None:
    """The number of a class that a library has named after it: LABEL_1, or R's X1."""
    found = re.fullmatch(r"(?:(?:label|class)[_ ]?|x)(\d+)", normalize(name))
    return found[1] if found else None


class Pattern(NamedTuple):
    """What stands before and after the class in names such as p_low and p_high."""

    before: str = ""
    after: str = ""

    def __str__(self) -> str:
        return f"{self.before}{{class}}{self.after}"

    @property
    def stem(self) -> str:
        """A name for the columns together, without the steps into lists of one."""
        return (self.before + re.sub(r"(\.0)+$", "", self.after)).strip("_-.:()[] 的") or "scores"


@cache
def patterns_in(name: str) -> list[tuple[Pattern, str]]:
    """Each run of whole words in a name, with the pattern that is left around it. A run may start with a minus."""
    edges = [edge.start() for edge in _WORD_EDGE.finditer(name)][:_MOST_EDGES]
    runs = [(at, end) for at, end in combinations(edges, 2) if name[at] not in "_ " and name[end - 1] not in "_ "]
    return [(Pattern(name[:at], name[end:]), name[at:end]) for at, end in runs]


def by_pattern(names: list[str]) -> dict[Pattern, dict[str, str]]:
    """For each pattern, the names that fit it, by what stands in place of the class."""
    found: dict[Pattern, dict[str, str]] = {}
    for name in names:
        for pattern, key in patterns_in(name):
            found.setdefault(pattern, {})[key] = name
    return found
