"""Serves a classifier or a regressor over HTTP. Needs fastapi and uvicorn.

MODEL=model.txt uvicorn service:app
curl localhost:8000/predict --json '[{"age": 41, "city": "Oslo"}]'
"""

import os
from typing import Any

from fastapi import FastAPI, HTTPException

import ortcy

app = FastAPI()
# For more cores, start more of uvicorn's --workers.
model = ortcy.Predictor(os.environ["MODEL"], intra_op_num_threads=1)


# `async` keeps the call on the event loop: a hop to a thread takes longer than a forest does.
@app.post("/predict")
async def predict(rows: list[dict[str, Any]] | list[list[Any]]) -> dict[str, Any]:
    if not 0 < len(rows) <= 1000:
        raise HTTPException(422, "send 1 to 1,000 rows")
    try:
        answer = {"predictions": model.predict(rows).tolist()}
        if hasattr(model, "predict_proba"):
            answer["classes"] = model.classes_.tolist()
            answer["probabilities"] = model.predict_proba(rows).tolist()
    except ortcy.InputError as error:
        raise HTTPException(422, str(error)) from None
    return answer
